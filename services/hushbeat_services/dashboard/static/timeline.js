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
const MANY_POINTS = 200;
export const column = (points, name) => points.map((point) => point[name]);

const outline = (stretches, there, back) => stretches.flatMap((run) => [...column(run, there), ...column(run, back).reverse(), null]);

function bandTrace(stretches, fillcolor, meta) {
  return { type: "scatter", mode: "none", meta, x: outline(stretches, "x", "x"), y: outline(stretches, "low", "high"), fill: "toself", fillcolor };
}

export const lineTraces = (line) => (line.curve ? smoothedTraces(line) : releasedTraces(line));

/** The estimate and its band, over the released values as points. Provisional ones are hollow. */
function smoothedTraces({ points, curve: given, colour: ink, cohort, statistic, band = true, width = 2, shade = 0.17, faint = false }) {
  const [meta, dots] = [(role) => ({ role, cohort, statistic }), points.filter(hasValue)];
  const scatter = (role, own, more) => ({ type: "scatter", meta: meta(role), x: column(own, "x"), y: column(own, "value"), opacity: faint ? 0.5 : 1, ...more });
  // A window with no neighbour would have no length.
  const widened = (point) => [-1, 1].map((side) => ({ ...point, x: point.x + (side * (point.end - point.start)) / 4 }));
  const lone = new Set(runs(given, hasValue).filter((run) => run.length === 1).flat());
  const curve = given.flatMap((point) => (lone.has(point) ? widened(point) : point));
  const marker = {
    size: dots.length <= FEW_POINTS ? 5.5 : dots.length <= MANY_POINTS ? 4 : 2.5,
    symbol: dots.map((point) => (point.state === "final" ? "circle" : "circle-open")),
    color: faded(ink, 0.6),
  };
  return [
    band && bandTrace(runs(curve, hasValue), faded(ink, shade), meta("smoothed-band")),
    scatter("released", dots, { mode: "markers", marker }),
    scatter("smoothed", curve, { mode: "lines", line: { color: ink, width } }),
  ].filter(Boolean);
}

/** Solid where final, dotted where provisional, and broken where there is no value. */
function releasedTraces({ points: given, colour: ink, cohort, statistic, band = true, width = 2, shade = 0.17, faint = false }) {
  const points = given.flatMap((point) => (point.parted ? [{ x: point.x, value: null }, point] : point));
  const stretches = runs(points, hasValue);
  const meta = (role) => ({ role, cohort, statistic });
  const scatter = (role, more) => ({ type: "scatter", mode: "lines", meta: meta(role), x: column(points, "x"), opacity: faint ? 0.5 : 1, ...more });
  const open = (index) => points[index]?.state === "provisional";
  const alone = stretches.filter((run) => run.length === 1).flat();
  const dots = points.length <= FEW_POINTS ? stretches.flat() : alone;
  return [
    band && bandTrace(stretches, faded(ink, shade), meta("band")),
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

const pattern = (shape, solidity, ink = colour("quiet")) => ({
  pattern: { shape, solidity, size: 7, fgcolor: ink, fgopacity: 0.55, bgcolor: "rgba(0,0,0,0)" },
});

/** A strip for each line that has suppressed windows. They lie below the axis of values, under a title of their own. */
function suppressedStrips(chart, lines, step) {
  const suppressed = ({ points }) => points.filter((point) => point.state === "suppressed");
  const traces = lines.filter((line) => suppressed(line).length).map((line, row) => {
    const spans = suppressed(line).map((point) => [point.end - (point.step ?? step), point.end]);
    const { pattern: dots } = pattern(".", 0.3, line.colour);
    const trace = columnsTrace("suppressed", spans, { pattern: { ...dots, size: 4, bgcolor: faded(line.colour, 0.2) } });
    return { ...trace, meta: { ...trace.meta, cohort: line.cohort }, yaxis: "y3", base: row, y: spans.map(() => 0.8) };
  });
  if (!traces.length) return { traces, floor: 0 };
  const share = (rems) => (rems * rem()) / Math.max(chart.clientHeight - 2 * rem(), 6 * rem());
  const top = Math.min(share(0.55 * traces.length), 0.2);
  const title = { text: "Suppressed: no value", showarrow: false, xref: "paper", x: 0, xanchor: "left", yref: "paper", y: top, yanchor: "bottom" };
  const yaxis3 = { domain: [0, top], range: [traces.length, 0], visible: false, fixedrange: true };
  return { traces, floor: top + share(1.6), layout: { yaxis3, annotations: [title] } };
}

function stateTraces(points, step) {
  const spans = (state) => runs(points, (point) => point.state === state).map((run) => [run[0].end - (run[0].step ?? step), run.at(-1).end]);
  return [
    columnsTrace("provisional-windows", spans("provisional"), { color: faded(colour("quiet"), 0.08) }),
    columnsTrace("suppressed-windows", spans("suppressed"), pattern(".", 0.08)),
    columnsTrace("missing-windows", spans("missing"), pattern("/", 0.12)),
  ];
}

/** The curves' values in the same window. A block of several windows has none. */
function estimates({ start, end }, lines, kind) {
  const found = lines.map((line) => [line, line.curve?.find((one) => one.start === start && one.end === end)]).filter(([, point]) => hasValue(point));
  return found.length ? [el("p.estimates", "Smoothed estimate"), el("ul", ...found.map(([line, point]) => valueLine(line.colour, line.label, point, kind)))] : [];
}

function describe(point, lines, index, kind) {
  const [local, utc] = [spanText(point.start, point.end), spanText(point.start, point.end, true)];
  const state = { final: "Final", provisional: "Provisional: late reports may revise it" }[point.state];
  const values = lines.map((line) => valueLine(line.colour, line.label, line.points[index], line.kind ?? kind));
  return [el("b", local), utc !== local && el("p.quiet", utc), el("ul", ...values), el("p.quiet", state), ...estimates(point, lines, kind)].filter(Boolean);
}

const bandsFirst = (a, b) => b.meta.role.endsWith("band") - a.meta.role.endsWith("band");
const zoom = (since, until) => (since === undefined ? followNewest() : fixSpan(since, Math.max(until, since + 1)));

/** `lines` go in the readout. The first of them decides how each window is marked. `flags` are shaded. `strips` are further lines whose suppressed windows are marked. */
export function drawTimeline(chart, span, { lines, kind, traces = lines.flatMap(lineTraces), flags = [], strips = [], yaxis, layout, zooms = true }) {
  const { points } = lines[0];
  const flagged = flags.map((flag) => [secondsOf(flag.start), secondsOf(flag.end)]);
  const count = Math.max(2, chart.clientWidth / (5.2 * rem()));
  const blank = !lines.some((line) => line.curve?.some(hasValue) || line.points.some(hasValue));
  const below = suppressedStrips(chart, strips, span.step_seconds);
  const yaxis2 = { domain: [below.floor, 1], range: [0, 1], visible: false, fixedrange: true };
  draw(chart, {
    traces: [
      ...stateTraces(points, span.step_seconds),
      // The trace is faded as a whole, so that flags that overlap do not darken each other.
      { ...columnsTrace("flags", flagged, { color: colour("flag") }), opacity: 0.16 },
      ...traces.toSorted(bandsFirst),
      ...below.traces,
    ],
    xaxis: { range: [span.since, span.until], anchor: below.floor ? "y3" : "y", ...ticks(span, count) },
    yaxis: { overlaying: "y2", tickmode: yaxis?.dtick ? "linear" : "auto", tickformat: kind.tickformat, visible: !blank, ...yaxis },
    layout: { yaxis2, shapes: handOversIn(span).map(handOverMark), ...below.layout, ...layout },
    stops: points.map((point, index) => ({ x: point.x, describe: () => describe(point, lines, index, kind) })),
    onZoom: zooms ? zoom : undefined,
  });
}
