// The share of worn devices in each zone, stacked over time.

import { byId, fill, legendItem } from "./dom.js";
import { SHARE } from "./figures.js";
import { ramp } from "./palette.js";
import { overTime, statisticsOf } from "./series.js";
import { column, drawTimeline } from "./timeline.js";

const NOTICEABLY_OVER = 1.01;
export const zonesOf = (plan) => statisticsOf(plan, "zone");

export function showZones(plan, data) {
  const zones = zonesOf(plan);
  if (!zones.length) return;
  const lines = zones.map(({ name, between: [low, high] }, index) => ({
    statistic: name,
    label: !index ? `under ${high}` : index === zones.length - 1 ? `${low} and over` : `${low}–${high}`,
    colour: ramp(index, zones.length),
    points: overTime(data, name),
  }));
  let base = data.ends.map(() => 0);
  const traces = lines.map(({ statistic, colour, points }) => {
    const trace = {
      type: "bar",
      meta: { role: "zone", cohort: data.cohort, statistic },
      x: column(points, "x"),
      y: column(points, "value"),
      base,
      width: column(points, "width"),
      marker: { color: colour, line: { width: 0 }, opacity: points.map((point) => (point.state === "final" ? 1 : 0.65)) },
    };
    base = base.map((height, index) => height + (points[index].value ?? 0));
    return trace;
  });
  fill(byId("zones-legend"), lines.map((line) => legendItem(line.colour, line.label)));
  const top = Math.max(1, ...base);
  byId("zones-note").textContent = top > NOTICEABLY_OVER ? "Each share has its own noise and is kept above zero, so they can add up to over 100%." : "";
  const yaxis = { range: [0, top], dtick: 0.25 * Math.ceil(top / 1.5), showgrid: false };
  drawTimeline(byId("zones"), data, { lines: lines.toReversed(), kind: SHARE, traces, yaxis });
}
