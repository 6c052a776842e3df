// A model's estimate of a mean or share, drawn as a curve over the released points.

import { legendItem } from "./dom.js";
import { colour } from "./palette.js";
import { isParted, released } from "./series.js";
import { choice, dataQuery } from "./state.js";

export const smoothingQuery = () => (choice("smooth") ? dataQuery() : null);

/** The line with its `curve`, if the server has smoothed it. The curve breaks at gaps, and wherever the line is parted. */
export function withCurve(answers, line) {
  const { since, until, plans } = answers;
  const all = released(answers.smoothing?.data?.series ?? [], line.cohort, line.statistic);
  const own = all.filter(({ start, end }) => since < end && start < until);
  if (!own.length) return line;
  const breaks = (before, point) => before && (before.end < point.start || isParted(plans, before.end, point.end, line.statistic, line.cohort));
  const curve = own.flatMap((point, at) => (breaks(own[at - 1], point) ? [{ x: point.start, value: null }, point] : point));
  return { ...line, curve };
}

/** What tells the curves from the points, if any of these lines has one. */
export function curveLegend(lines) {
  if (!lines.some((line) => line.curve)) return [];
  return [legendItem(colour("quiet"), "Released", "point"), legendItem(colour("quiet"), "Smoothed estimate", "curve")];
}

export function smoothingRemarks(plan, { smoothing, question }) {
  if (!choice("smooth") || !question.statistics.some((name) => plan.means_and_shares.includes(name))) return [];
  if (!smoothing) return ["Smoothing…"];
  const { data, mistake, failure } = smoothing;
  if (!data) return [`Not smoothed. ${mistake ?? failure}`];
  const any = data.series.some(({ statistic }) => question.statistics.includes(statistic));
  return [any && data.note, any && question.featured && "The bands are the model’s. Figures and flags use released values only.", data.left_out[question.name]];
}
