// The smaller charts of a question: each further statistic of the chosen cohort.

import { flagsOn } from "./changes.js";
import { showBins, showDistribution, showQuantiles } from "./distribution.js";
import { fill } from "./dom.js";
import { kindOf } from "./figures.js";
import { cohortColour } from "./palette.js";
import { showLatestShares } from "./question-category.js";
import { showWeights } from "./question-model.js";
import { showFit } from "./question-regression.js";
import { overTime, statisticsOf } from "./series.js";
import { curveLegend, withCurve } from "./smoothed.js";
import { drawTimeline } from "./timeline.js";
import { showZones } from "./zones.js";

/** Each has an `id`, a `title`, a `subject` and a `show(panel, answers)`. */
export function detailsOf(question) {
  const first = (measure) => statisticsOf(question, measure)[0];
  const unit = question.signals[0]?.unit;
  const label = (measure) => question.labels[first(measure)?.name];
  const having = question.change_from_baseline ? "a value and a baseline" : "a value";
  if (question.kind === "salient-points") return [];
  return [
    first("zone") && { id: "zones", title: "Zones", subject: `share of worn devices, by ${unit}`, show: showZones },
    (first("bin") || first("quantile")) && { id: "distribution", title: "Distribution", subject: "", show: showDistribution },
    first("bin") && { id: "bins", title: "Histogram over time", subject: unit, show: showBins },
    first("quantile") && { id: "percentiles", title: "Percentiles", subject: unit, show: showQuantiles },
    first("sd") && { id: "spread", title: label("sd"), subject: `between wearers, in ${unit}`, show: single(first("sd")) },
    question.kind === "category" && { id: "shares", title: "Latest shares", subject: "with 95% intervals", show: showLatestShares },
    first("loss") && { id: "weights", title: "Current weights", subject: "by feature", show: showWeights },
    first("slope") && { id: "fit", title: "Latest line", subject: `${unit} by ${question.against.name}`, show: showFit },
    first("intercept") && { id: "intercept", title: label("intercept"), subject: `${unit}, at ${question.against.name} 0`, show: single(first("intercept")) },
    first("coverage") && { id: "wear", title: label("coverage"), subject: `share of devices with ${having}`, show: single(first("coverage"), { range: [0, 1.02], dtick: 0.5 }) },
    question.featured && { id: "reports", title: "Reports", subject: "", show: showReports },
  ].filter(Boolean);
}

function lineOf(answers, { name }) {
  const { cohort, comparison, question } = answers;
  return { cohort, statistic: name, label: question.labels[name], colour: cohortColour(comparison, cohort), points: overTime(answers, name), width: 1.5 };
}

const single = (statistic, yaxis = {}) => (panel, answers) => {
  const flags = flagsOn(answers, [statistic.name]);
  const lines = [withCurve(answers, lineOf(answers, statistic))];
  fill(panel.legend, curveLegend(lines));
  drawTimeline(panel.chart, answers, { lines, kind: kindOf(statistic), flags, yaxis });
};

function showReports(panel, answers) {
  const [reports] = statisticsOf(answers.question, "reports");
  const bounds = overTime(answers, reports.name).flatMap((point) => [point.low, point.high]);
  const pooled = answers.model && answers.view !== "window" ? " in the pooled rounds" : "";
  panel.subject.textContent = `received${pooled}, with noise${Math.min(...bounds) < 0 ? " that can take a count below zero" : ""}`;
  single(reports, { range: [Math.min(0, ...bounds), 1.2 * Math.max(1, ...bounds)], nticks: 4 })(panel, answers);
}
