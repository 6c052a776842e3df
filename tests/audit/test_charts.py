"""The report's plots, as Chromium lays them out."""

from importlib.resources import files

import pytest

from hushbeat.audit import charts
from hushbeat.audit.leakage import EPSILONS, MECHANISMS, Leakage, Point
from support.browser import chromium

pytestmark = pytest.mark.service

COVERED_LABELS = """async (figure) => {
    const plot = document.querySelector("div");
    await Plotly.newPlot(plot, figure);
    const boxOf = (node) => node.getBoundingClientRect();
    const ring = boxOf(plot.querySelector(".scatterlayer .trace:last-child .point"));
    const labels = [...plot.querySelectorAll("text")].filter((one) => one.textContent[0] === "ε");
    return labels.map(boxOf).map(({ left, right, top, bottom }) =>
        left < ring.right && ring.left < right && top < ring.bottom && ring.top < bottom);
}"""


def test_the_plans_ring_covers_no_label_wherever_it_lies():
    curves = [
        Point(name, epsilon, epsilon**2 / 1000, (1 + place) / epsilon)
        for place, name in enumerate(MECHANISMS)
        for epsilon in EPSILONS
    ]
    with chromium() as browser:
        page = browser.new_page()
        page.set_content('<div style="width: 700px; height: 350px"></div>')
        page.add_script_tag(path=files("plotly") / "package_data" / "plotly.min.js")
        for across, up in ((1, 1), (1, 1.2), (0.8, 0.8), (1.2, 0.8), (0.8, 1.2)):
            plan = Point("optimal", 4, 0.016 * across, 0.25 * up)
            figure = charts.leakage(Leakage(70, 0.2, 0.72, plan, curves, "a trait"), "bpm")
            assert page.evaluate(COVERED_LABELS, figure) == [False] * len(EPSILONS)
