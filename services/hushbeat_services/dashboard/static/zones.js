// The share of worn devices in each zone, stacked over time.

import { flagsOn } from "./changes.js";
import { fill, legendItem } from "./dom.js";
import { SHARE } from "./figures.js";
import { ramp } from "./palette.js";
import { overTime, statisticsOf } from "./series.js";
import { curveLegend, withCurve } from "./smoothed.js";
import { column, drawTimeline } from "./timeline.js";

const NOTICEABLY_OVER = 1.01;

export function showZones(panel, answers) {
  const zones = statisticsOf(answers.question, "zone");
  const lines = zones.map(({ name }, index) => withCurve(answers, {
    cohort: answers.cohort,
    statistic: name,
    label: answers.question.labels[name],
    colour: ramp(index, zones.length),
    points: overTime(answers, name),
  }));
  const flags = flagsOn(answers, column(zones, "name"));
  fill(panel.legend, [...lines.map((line) => legendItem(line.colour, line.label)), ...curveLegend(lines)]);
  // A stack has no place for intervals, so smoothed shares get a line each.
  if (lines.some((line) => line.curve)) {
    panel.note.textContent = "";
    return drawTimeline(panel.chart, answers, { lines: lines.toReversed(), kind: SHARE, yaxis: { rangemode: "tozero" }, flags });
  }
  let base = answers.ends.map(() => 0);
  const traces = lines.map(({ statistic, colour, points }) => {
    const trace = {
      type: "bar",
      meta: { role: "zone", cohort: answers.cohort, statistic },
      x: column(points, "x"),
      y: column(points, "value"),
      base,
      width: column(points, "width"),
      marker: { color: colour, line: { width: 0 }, opacity: points.map((point) => (point.state === "final" ? 1 : 0.85)) },
    };
    base = base.map((height, index) => height + (points[index].value ?? 0));
    return trace;
  });
  const top = Math.max(1, ...base);
  panel.note.textContent = top > NOTICEABLY_OVER ? "Each share has its own noise and is kept above zero, so they can add up to over 100%." : "";
  // The bars hide a flag's shade, so it gets room above them.
  const yaxis = { range: [0, top * (flags.length ? 1.08 : 1)], dtick: 0.25 * Math.ceil(top / 1.5), showgrid: false };
  drawTimeline(panel.chart, answers, { lines: lines.toReversed(), kind: SHARE, traces, yaxis, flags });
}
