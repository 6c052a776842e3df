// A salient-points question: the latest period's curve, and where its peaks and troughs lie.

import { fill, legendItem } from "./dom.js";
import { SHARE, hasValue, kindOf } from "./figures.js";
import { colour, faded } from "./palette.js";
import { released, statisticsOf } from "./series.js";
import { column, drawTimeline, lineTraces } from "./timeline.js";

const SIDES = [
  { side: "peak", label: "Peaks", symbol: "triangle-up", shade: "series-2" },
  { side: "trough", label: "Troughs", symbol: "triangle-down", shade: "series-1" },
];

export function showSalientPoints(panel, answers) {
  const find = (measure, label = null) => statisticsOf(answers.question, measure).find((one) => one.label === label);
  const read = (statistic) => released(answers.series, answers.cohort, statistic.name);
  const { name, unit } = find("mean");
  const points = read(find("mean"));
  panel.chart.hidden = !points.length;
  if (!points.length) return;
  const curve = { cohort: answers.cohort, statistic: name, label: "Curve", colour: colour("series-0"), points };
  const turns = SIDES.map((one) => ({ ...one, colour: colour(one.shade), heights: read(find("mean", one.side)), shares: read(find("share", one.side)) }));
  const largest = Math.max(1e-9, ...turns.flatMap((turn) => column(turn.shares, "value")));
  const alongCurve = (slots) => points.map(({ x }) => slots.find((slot) => slot.start <= x && x < slot.end));
  const lines = turns.flatMap(({ label, colour: ink, heights, shares }) => [
    { label: `${label}, ${unit}`, colour: ink, points: alongCurve(heights) },
    { label: `${label}, share`, colour: ink, points: alongCurve(shares), kind: SHARE },
  ]);
  fill(panel.legend, [
    legendItem(curve.colour, "Reconstructed curve"),
    ...turns.map((turn) => legendItem(turn.colour, `${turn.label}, sized by their share`, turn.side)),
  ]);
  const span = { since: points[0].start, until: points.at(-1).end, step_seconds: points[0].end - points[0].start };
  const traces = [...lineTraces(curve), ...turns.map((turn) => turnTrace(turn, largest))];
  drawTimeline(panel.chart, span, { lines: [curve, ...lines], kind: kindOf(find("mean")), traces, zooms: false });
}

function turnTrace({ side, symbol, colour: ink, heights, shares }, largest) {
  const shown = heights.map((height, index) => ({ ...height, share: shares[index].value })).filter(hasValue);
  return {
    type: "scatter",
    mode: "markers",
    meta: { role: side },
    x: column(shown, "x"),
    y: column(shown, "value"),
    marker: { symbol, color: ink, opacity: 1, line: { width: 0 }, size: shown.map(({ share }) => 4 + 13 * Math.sqrt(share / largest)) },
    error_y: {
      array: shown.map((turn) => turn.high - turn.value),
      arrayminus: shown.map((turn) => turn.value - turn.low),
      color: faded(ink, 0.6),
      thickness: 1.2,
      width: 0,
    },
  };
}
