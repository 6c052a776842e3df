"""The report's plots, as Plotly figures. They hold numbers and fixed words, never a plan's text."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from hushbeat.audit.differencing import Differencing
from hushbeat.audit.leakage import MECHANISMS, Leakage, Point
from hushbeat.audit.linkage import Linkage
from hushbeat.audit.noise import pooled
from hushbeat.audit.release import Loss, ReleaseAudit
from hushbeat_core.arrays import Floats
from hushbeat_privacy.signals import BUILT_IN

Figure = dict[str, Any]
_INK, _GREY, _RULE = "#1c2530", "#7b8794", "#e4e8ec"
_BLUE, _ORANGE, _GREEN, _PURPLE = "#0b6aa8", "#c8590a", "#14866d", "#9557a8"
_RED, _PALE = "#c2274b", "#c3cad2"
_RING_PIXELS = 18


def game(loss: Loss, neighbours: tuple[str, str], scale: str) -> Figure:
    edges = np.histogram_bin_edges(loss.scores, 30)
    traces = [
        _steps(name, colour, edges, np.histogram(scores, edges)[0] / len(scores))
        for name, colour, scores in zip(neighbours, (_BLUE, _ORANGE), loss.scores, strict=True)
    ]
    return _figure(traces, _axis(f"Attacker's score ({scale})"), _share_axis("Trials"))


def noise_shape(release: ReleaseAudit) -> Figure:
    edges, normals = np.linspace(-4, 4, 41), pooled(release.noise.blocks)
    seen = np.histogram(np.clip(normals, -4, 4), edges)[0] / len(normals)
    stated = _line("Stated", _INK, (edges[1:] + edges[:-1]) / 2, np.diff(ndtr(edges)), dash="dot")
    traces = [_steps("Measured", _BLUE, edges, seen), stated]
    return _figure(traces, _axis("Noise, in stated standard deviations"), _share_axis("Draws"))


def differencing(result: Differencing, unit: str) -> Figure:
    traces = [
        {
            "name": name,
            "x": _numbers(result.true_values),
            "y": _numbers(guesses),
            "mode": "markers",
            "marker": {"color": colour, "size": 6, "opacity": 0.6},
        }
        for name, colour, guesses in (
            ("From exact totals", _ORANGE, result.from_exact_totals),
            ("From Hushbeat's releases", _BLUE, result.from_releases),
        )
    ]
    x_axis, y_axis = (_axis(_in_unit(x, unit)) for x in ("The person's value", "Attacker's guess"))
    return _figure(traces, x_axis, y_axis)


def linkage(result: Linkage) -> Figure:
    known = result.known_readings
    traces = [
        _line("Readings under pseudonyms", _ORANGE, known, result.share_pseudonymous),
        _line("Hushbeat's reports", _BLUE, known, result.share_reports),
        _line("Chance", _GREY, known, [result.share_by_chance] * len(known), dash="dot"),
    ]
    x_axis = _axis("Readings known about each person", tickvals=list(known))
    return _figure(traces, x_axis, _axis("Re-identified", tickformat=".1~%", range=[-0.04, 1.04]))


def leakage(result: Leakage, unit: str) -> Figure:
    traces = []
    for name, colour in zip(MECHANISMS, (_BLUE, _ORANGE, _GREEN, _PURPLE), strict=True):
        points = [point for point in result.curves if point.mechanism == name]
        traces.append({**_points(name, points), "line": {"color": colour, "width": 2}})
    for name, points, line in (
        # A broad band underneath, since the learned curve often lies right on it.
        ("exact optimum", result.optimum, {"color": _PALE, "width": 9}),
        ("learned", result.learned, {"color": _RED, "width": 2}),
    ):
        if points:
            traces.append({**_points(name, points), "line": line})
    own = result.plan
    if own.error is None:
        errors = [point.error or 0 for point in result.curves]
        span = [min(errors), max(errors)]
        traces.append(_line("This plan", _INK, [own.leakage_bits] * 2, span, dash="dot"))
    else:
        ring = {"symbol": "circle-open", "size": _RING_PIXELS, "color": _INK, "line": {"width": 3}}
        traces.append({**_points("This plan", [own]), "mode": "markers", "marker": ring})
    x_axis = _log_axis("Leakage about the trait (bits a report)", (1, 3))
    figure = _figure(traces, x_axis, _log_axis(_in_unit("Error of the mean", unit), (1, 2, 3, 5)))
    figure["layout"]["annotations"] = [
        _label(point, own)
        for point in result.curves
        if point.mechanism == MECHANISMS[0] and point.leakage_bits and point.error
    ]
    return figure


def _in_unit(title: str, unit: str) -> str:
    """Plotly reads markup in titles, so a unit that a plan made up is left to the page's text."""
    return f"{title} ({unit})" if any(unit == one.unit for one in BUILT_IN.values()) else title


def _label(point: Point, plan: Point) -> dict[str, Any]:
    """A point's ε, above it and to its right; or opposite, if the plan's mark lies that way."""
    x, y = np.array([point.leakage_bits, point.error])
    ratios = plan.leakage_bits / x, (plan.error or 0) / y
    covered = min(ratios) > 0.99 and max(ratios) > 1.01
    shift = (_RING_PIXELS / 2 + 2) * (-1 if covered else 1)
    return {
        "text": f"ε = {point.epsilon:.3g}",
        "x": float(np.log10(x)),
        "y": float(np.log10(y)),
        "xanchor": "right" if covered else "left",
        "yanchor": "top" if covered else "bottom",
        "xshift": shift,
        "yshift": shift,
        "showarrow": False,
        "font": {"color": _BLUE},
    }


def _points(name: str, points: list[Point]) -> dict[str, Any]:
    return {
        "name": name,
        "x": [point.leakage_bits for point in points],
        "y": [point.error for point in points],
        "text": [f"ε = {point.epsilon:.3g}" for point in points],
        "mode": "lines+markers",
        "hovertemplate": "%{text}: %{x:.3g} bits, off by %{y:.3g}",
    }


def _line(name: str, colour: str, x: Any, y: Any, dash: str = "solid") -> dict[str, Any]:
    return {
        "name": name,
        "x": _numbers(x),
        "y": _numbers(y),
        "mode": "lines+markers" if dash == "solid" else "lines",
        "line": {"color": colour, "width": 2, "dash": dash},
    }


def _steps(name: str, colour: str, edges: Floats, shares: Floats) -> dict[str, Any]:
    return {
        "name": name,
        "x": _numbers(edges),
        "y": _numbers(np.append(shares, shares[-1])),
        "mode": "lines",
        "line": {"color": colour, "width": 1.5, "shape": "hv"},
        "fill": "tozeroy",
        "fillcolor": f"{colour}26",
    }


def _numbers(values: Any) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _axis(title: str, **more: Any) -> dict[str, Any]:
    lines = {"gridcolor": _RULE, "zeroline": False, "automargin": True, "fixedrange": True}
    return {"title": {"text": title, "standoff": 10}, **lines, **more}


def _log_axis(title: str, digits: tuple[int, ...]) -> dict[str, Any]:
    """Plotly's own ticks drop the power of ten, and so write 0.5 as 5."""
    ticks = _numbers([digit * 10.0**power for power in range(-12, 13) for digit in digits])
    return _axis(title, type="log", tickvals=ticks, ticktext=[f"{tick:g}" for tick in ticks])


def _share_axis(title: str) -> dict[str, Any]:
    return _axis(title, tickformat=".0%", rangemode="tozero")


def _figure(traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any]) -> Figure:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": _INK},
        "margin": {"l": 56, "r": 24, "t": 8, "b": 48},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
    }
    config = {"displayModeBar": False, "responsive": True}
    return {"data": traces, "layout": layout, "config": config}
