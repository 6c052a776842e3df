// Numbers with their units and intervals.

import { el } from "./dom.js";

const fixed = (digits) => {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative" };
  const format = new Intl.NumberFormat(undefined, options);
  return (value) => format.format(value).replace("-", "−");
};

const TENTHS = fixed(1);
export const COUNT = { text: fixed(0), unit: "", tickformat: "~s" };
export const SHARE = { text: (value) => `${TENTHS(100 * value)}%`, unit: "", tickformat: ".1~%" };
export const precise = (unit) => ({
  text: (value) => value.toLocaleString(undefined, { maximumSignificantDigits: 3 }).replace("-", "−"),
  unit,
  tickformat: ",~f",
});

/** How a statistic's values are written: shares as percentages, and others to about a thousandth of their range. */
export function kindOf({ measure, unit, limits }) {
  if (measure === "reports") return COUNT;
  if (!unit) return SHARE;
  if (!limits) return precise(unit);
  const width = (limits[1] - limits[0]) * (measure === "sd" ? 2 : 1);
  const digits = Math.ceil(2.3 - Math.log10(width)) - (measure === "quantile");
  return { text: fixed(Math.min(Math.max(digits, 0), 4)), unit, tickformat: ",~f" };
}

/** The size of a change. That of a percentage is in points. */
export function changeText(change, statistic) {
  const kind = kindOf(statistic);
  if (kind === SHARE) return `${TENTHS(100 * Math.abs(change))} points`;
  return `${kind.text(Math.abs(change))} ${kind === COUNT ? "reports" : kind.unit === "%" ? "points" : kind.unit}`;
}

/** How a difference is written: with its sign, to two digits of its standard error, and in points if it is of percentages. */
export function differenceKind({ unit, standard_error: error }) {
  const scale = unit ? 1 : 100;
  const text = fixed(error ? Math.min(Math.max(1 - Math.floor(Math.log10(scale * error)), 0), 4) : 2);
  const size = (value) => text(scale * value);
  return { scale, size, text: (value) => (value > 0 ? "+" : "") + size(value), unit: unit && unit !== "%" ? unit : "points" };
}

/** The longer side of an interval. One that would round to nothing keeps a digit. */
export function marginText({ value, low, high }, kind) {
  const margin = Math.max(high - value, value - low);
  if (/[1-9]/.test(kind.text(margin))) return `±${kind.text(margin)}`;
  return `±${margin.toLocaleString(undefined, { maximumSignificantDigits: 1, style: kind === SHARE ? "percent" : "decimal" })}`;
}

export const hasValue = (point) => point?.value != null;
export const intervalText = (point, kind) => `${kind.text(point.low)} to ${kind.text(point.high)}`;
const ABSENCES = {
  suppressed: ["Suppressed", "the noise would drown it"],
  absent: ["Not asked", "the plan of that time did not have it"],
  crossing: ["Not pooled", "it has no value across the change of plan"],
  partial: ["Partial block", "only a whole one has a value"],
};
const absence = (point) => ABSENCES[point?.state] ?? ["Missing", "no release in this span"];
export const absenceText = (point) => absence(point)[0];

/** Rounded up, as the written guarantee does: never below the true loss. */
export function epsilonText(epsilon) {
  const scale = epsilon < 10 ? 100 : epsilon < 100 ? 10 : 1;
  return (Math.abs(Math.ceil(epsilon * scale - 1e-6)) / scale).toLocaleString("en");
}

/** A headline number above its interval. */
export function figure(title, point, kind, remark = "") {
  const shown = hasValue(point);
  const number = shown
    ? el("p.number", kind.text(point.value), el("small", kind.unit))
    : el("p.number.none", absenceText(point));
  const below = shown ? [el("span", "95% interval"), " ", el("span", intervalText(point, kind))] : [absence(point)[1]];
  return el("div.figure", el("h2", title), number, el("p.quiet.interval", ...below), el("p.quiet", remark));
}
