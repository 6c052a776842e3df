// How many reports came in, and how many of the devices were being worn.

import { byId } from "./dom.js";
import { COUNT, SHARE } from "./figures.js";
import { cohortColour } from "./palette.js";
import { overTime, statisticsOf } from "./series.js";
import { drawTimeline } from "./timeline.js";

export const hasWear = (plan) => statisticsOf(plan, "coverage").length > 0;

export function showTurnout(plan, data) {
  const lines = (measure, label) =>
    statisticsOf(plan, measure).map(({ name }) => ({
      cohort: data.cohort,
      statistic: name,
      label,
      colour: cohortColour(plan, data.cohort, data.cohort),
      points: overTime(data, name),
      width: 1.5,
    }));
  const reports = lines("reports", "Reports");
  const bounds = reports[0].points.flatMap((point) => [point.low, point.high]);
  byId("reports-subject").textContent = `received, with noise${Math.min(...bounds) < 0 ? " that can take a count below zero" : ""}`;
  const range = [Math.min(0, ...bounds), 1.2 * Math.max(1, ...bounds)];
  drawTimeline(byId("reports"), data, { lines: reports, kind: COUNT, yaxis: { range, nticks: 4, tickformat: "~s" } });
  if (hasWear(plan)) {
    drawTimeline(byId("wear"), data, { lines: lines("coverage", "Worn"), kind: SHARE, yaxis: { range: [0, 1.02], dtick: 0.5 } });
  }
}
