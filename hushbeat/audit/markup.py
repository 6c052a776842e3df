"""Pieces of the report. Every text that goes in is escaped here."""

import json
from collections.abc import Iterable, Sequence
from html import escape

from hushbeat.audit.aggregator import AggregatorAudit
from hushbeat.audit.charts import Figure
from hushbeat.audit.checks import Check
from hushbeat.audit.local import LocalAudit
from hushbeat.audit.release import Loss, ReleaseAudit
from hushbeat_privacy.guarantee_words import format_epsilon


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if kind else f"<p>{escape(text)}</p>"


def section(title: str, *markup: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(markup)}</section>"


def pair(*markup: str) -> str:
    return f'<div class="pair">{"".join(markup)}</div>'


def notes(method: str, limits: str) -> str:
    return (
        f'<div class="pair notes"><p><b>Method</b>{escape(method)}</p>'
        f"<p><b>Limits</b>{escape(limits)}</p></div>"
    )


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return f"<table>{row('th', heads)}{''.join(row('td', cells) for cells in rows)}</table>"


def checklist(checks: Iterable[Check]) -> str:
    marks = {True: '<td class="passed">✓ Passed</td>', False: '<td class="failed">✗ Failed</td>'}
    rows = (
        f"<tr>{marks[c.passed]}<td>{escape(c.claim)}<small>{escape(c.evidence)}</small></td></tr>"
        for c in checks
    )
    return f"<table>{''.join(rows)}</table>"


def verdict(headline: str, explanation: str, failures: Sequence[Check]) -> str:
    items = "".join(
        f"<li><b>Not so: “{escape(c.claim)}.”</b> {escape(c.evidence)}</li>" for c in failures
    )
    return (
        f'<div class="verdict {"failed" if failures else "passed"}"><h2>{escape(headline)}</h2>'
        f"{paragraph(explanation)}{items and f'<ul>{items}</ul>'}</div>"
    )


def modelled(loss: Loss) -> str:
    gaussian = loss.epsilon_lower_bound_gaussian
    if gaussian is None:
        return "This noise is too slight to follow a bell curve, so there is no sharper figure."
    return f"Taking the noise as Gaussian, at its measured size, gives ε ≥ {gaussian:.3f}."


def card(
    title: str, against: str, part: LocalAudit | AggregatorAudit | ReleaseAudit, basis: str
) -> str:
    """The stated ε as a mark, and the measured one as a bar that must stop short of it."""
    stated, measured = part.epsilon_stated, part.epsilon_lower_bound
    broken = not all(check.passed for check in part.checks)
    promised = format_epsilon(stated) if isinstance(part, AggregatorAudit) else f"{stated:,g}"
    full = 1.1 * max(stated, measured)
    return (
        f'<div class="card"><h3>{escape(title)}{": failed" * broken}</h3>'
        f"<small>{escape(against)}</small><dl>"
        f"<div><dt>Promised, at most</dt><dd>ε = {promised}</dd></div>"
        f"<div><dt>Measured, at least</dt><dd>{measured:,.2f}</dd></div></dl>"
        f'<div class="gauge{" over" * broken}">'
        f'<div style="width:{measured / full:.1%}"></div>'
        f'<span style="left:{stated / full:.1%}"></span></div>'
        f"<small>{escape(basis)}</small></div>"
    )


def plot(figure: Figure, caption: str) -> str:
    return (
        f'<figure><div class="plot" role="img" aria-label="{escape(caption)}" '
        f'data-figure="{escape(json.dumps(figure))}"></div>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
