// Charts over time: lines with interval bands, and the marks for each state of a window.

import { secondsOf, spanText, ticks } from "./clock.js";
import { el } from "./dom.js";
import { hasValue } from "./figures.js";
import { handOverMark, handOversIn } from "./hand-overs.js";
import { colour, faded } from "./palette.js";
import { draw, rem } from "./plot.js";
import { valueLine } from "./readout.js";
import { runs } from "./series.js";
import { fixSpan, followNewest } from "./state.js";

const FEW_POINTS = 32;
export const column = (points, name) => points.map((point) => point[name]);

/** Solid where final, dotted where provisional, and broken where there is no value. */
export function lineTraces({ points: given, colour: ink, cohort, statistic, band = true, width = 2, shade = 0.17, faint = false }) {
  const points = given.flatMap((point) => (point.parted ? [{ x: point.x, value: null }, point] : point));
  const stretches = runs(points, hasValue);
  const meta = (role) => ({ role, cohort, statistic });
  const scatter = (role, more) => ({ type: "scatter", mode: "lines", meta: meta(role), x: column(points, "x"), opacity: faint && role !== "band" ? 0.5 : 1, ...more });
  const outline = (there, back) => stretches.flatMap((run) => [...column(run, there), ...column(run, back).reverse(), null]);
  const open = (index) => points[index]?.state === "provisional";
  const alone = stretches.filter((run) => run.length === 1).flat();
  const dots = points.length <= FEW_POINTS ? stretches.flat() : alone;
  return [
    band && scatter("band", { x: outline("x", "x"), y: outline("low", "high"), mode: "none", fill: "toself", fillcolor: faded(ink, shade) }),
    scatter("final", { y: points.map((point, at) => (open(at) ? null : point.value)), line: { color: ink, width } }),
    scatter("provisional", {
      y: points.map((point, at) => (open(at - 1) || open(at) || open(at + 1) ? point.value : null)),
      line: { color: ink, width, dash: "4px,2px" },
    }),
    scatter("dots", {
      x: column(dots, "x"),
      y: column(dots, "value"),
      mode: "markers",
      marker: {
        size: 2.5 * width,
        color: dots.map((point) => (point.state === "final" ? ink : colour("card"))),
        line: { color: ink, width: 1 },
      },
      error_y: {
        visible: band,
        array: dots.map((point) => (alone.includes(point) ? point.high - point.value : null)),
        arrayminus: dots.map((point) => (alone.includes(point) ? point.value - point.low : null)),
        color: faded(ink, 0.6),
        width: 0,
      },
    }),
  ].filter(Boolean);
}

/** Full-height columns, on an axis of their own so that they suggest no value. */
function columnsTrace(role, spans, marker) {
  return {
    type: "bar",
    meta: { role },
    yaxis: "y2",
    x: spans.map(([start, end]) => (start + end) / 2),
    width: spans.map(([start, end]) => end - start),
    y: spans.map(() => 1),
    marker: { line: { width: 0 }, ...marker },
  };
}

function stateTraces(points, step) {
  const spans = (state) => runs(points, (point) => point.state === state).map((run) => [run[0].end - (run[0].step ?? step), run.at(-1).end]);
  const pattern = (shape, solidity) => ({
    pattern: { shape, solidity, size: 7, fgcolor: colour("quiet"), fgopacity: 0.55, bgcolor: "rgba(0,0,0,0)" },
  });
  return [
    columnsTrace("provisional-windows", spans("provisional"), { color: faded(colour("quiet"), 0.08) }),
    columnsTrace("suppressed-windows", spans("suppressed"), pattern(".", 0.08)),
    columnsTrace("missing-windows", spans("missing"), pattern("/", 0.12)),
  ];
}

function describe(point, lines, index, kind) {
  const [local, utc] = [spanText(point.start, point.end), spanText(point.start, point.end, true)];
  const state = { final: "Final", provisional: "Provisional: late reports may revise it" }[point.state];
  const values = lines.map((line) => valueLine(line.colour, line.label, line.points[index], line.kind ?? kind));
  return [el("b", local), utc !== local && el("p.quiet", utc), el("ul", ...values), el("p.quiet", state)];
}

const bandsFirst = (a, b) => (b.meta.role === "band") - (a.meta.role === "band");
const zoom = (since, until) => (since === undefined ? followNewest() : fixSpan(since, Math.max(until, since + 1)));

/** `lines` go in the readout. The first of them decides how each window is marked. `flags` are shaded. */
export function drawTimeline(chart, span, { lines, kind, traces = lines.flatMap(lineTraces), flags = [], yaxis, layout, zooms = true }) {
  const { points } = lines[0];
  const flagged = flags.map((flag) => [secondsOf(flag.start), secondsOf(flag.end)]);
  const count = Math.max(2, chart.clientWidth / (5.2 * rem()));
  const blank = !lines.some((line) => line.points.some(hasValue));
  draw(chart, {
    traces: [
      ...stateTraces(points, span.step_seconds),
      // The trace is faded as a whole, so that flags that overlap do not darken each other.
      { ...columnsTrace("flags", flagged, { color: colour("flag") }), opacity: 0.16 },
      ...traces.toSorted(bandsFirst),
    ],
    xaxis: { range: [span.since, span.until], ...ticks(span, count) },
    yaxis: { overlaying: "y2", tickmode: yaxis?.dtick ? "linear" : "auto", tickformat: kind.tickformat, visible: !blank, ...yaxis },
    layout: { yaxis2: { range: [0, 1], visible: false, fixedrange: true }, shapes: handOversIn(span).map(handOverMark), ...layout },
    stops: points.map((point, index) => ({ x: point.x, describe: () => describe(point, lines, index, kind) })),
    onZoom: zooms ? zoom : undefined,
  });
}
