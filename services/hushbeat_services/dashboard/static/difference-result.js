// A difference with its interval: drawn, in words, and term by term.

import { roughDuration, secondsOf, spanText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { SHARE, differenceKind, figure, hasValue, kindOf, precise } from "./figures.js";
import { cohortLabel } from "./groups.js";
import { colour } from "./palette.js";
import { draw } from "./plot.js";
import { valueLine } from "./readout.js";

const FIELDS = { since: "the span’s start", until: "the span’s end", baseline_since: "start of the baseline", baseline_until: "the baseline’s end", against: "“Against”" };

export function showResult(plan, answer) {
  const report = answer?.data;
  const problem = (answer?.mistake ?? answer?.failure)?.replace(/`(\w+)`/g, (text, name) => (Object.hasOwn(FIELDS, name) ? FIELDS[name] : text));
  fill(byId("difference-state"), [!report && (problem ? el("p.notice", problem) : el("p.quiet", "Comparing…"))]);
  byId("difference-result").hidden = !report;
  if (!report) return;
  const records = plan.questions.flatMap((question) => question.statistic_records);
  const statistic = records.find(({ name }) => name === report.statistic);
  const [level, kind] = [statistic ? kindOf(statistic) : report.unit ? precise(report.unit) : SHARE, differenceKind(report)];
  const point = { value: report.difference, low: report.low, high: report.high, state: "suppressed" };
  const found = report.low > 0 || report.high < 0;
  const verdict = report.suppressed ? "Try a longer span, or a larger group." : found ? "That is more than chance explains." : "Chance could explain that.";
  const headline = figure(titleOf(report.terms), point, kind);
  headline.classList.add("first");
  fill(byId("difference-figure"), [headline, el("p.verdict", verdict), ...report.notes.map((note) => el("p", note))]);
  fill(byId("difference-terms"), report.terms.map((term) => termItem(term, level)));
  fill(byId("difference-words"), wordsOf(report, kind).filter(Boolean).map((text) => el("p.quiet", text)));
  byId("difference-chart").hidden = report.suppressed;
  if (!report.suppressed) drawInterval(byId("difference-chart"), point, kind, colour(found ? "accent" : "quiet"));
}

function titleOf(terms) {
  const [one, other] = terms.map(({ cohort }) => cohortLabel(cohort));
  if (terms.length > 2) return `The change in ${one}, less that in ${other}`;
  return terms[0].cohort === terms[1].cohort ? `${one}: the span less the baseline` : `${one} less ${other}`;
}

function termItem(term, kind) {
  const facts = [
    spanText(secondsOf(term.since), secondsOf(term.until)),
    hasValue(term) && `about\u00a0${precise("").text(term.people)}\u00a0people`,
    term.missing_seconds && `without gaps of ${roughDuration(term.missing_seconds)}`,
  ];
  const value = hasValue(term) ? `${kind.text(term.value)} ${kind.unit}`.trim() : "Suppressed";
  return el("li", el("span", term.sign > 0 ? "+" : "−"), el("bdi", cohortLabel(term.cohort)), el("b", value), el("small.quiet", facts.filter(Boolean).join(" · ")));
}

function wordsOf({ terms, suppressed, noise_error, people_error, final }, kind) {
  if (suppressed) return [];
  const size = (error) => `${kind.size(error)} ${kind.unit}`;
  const overTime = terms.length > 2 || terms[0].cohort === terms[1].cohort;
  return [
    `The interval counts two things: the noise from privacy and sampling (standard error ${size(noise_error)}), and how much people differ from each other (${size(people_error)}). ` +
      "So it is about people like these, whereas the charts’ intervals are about these very wearers.",
    overTime && "Reports cannot be linked, so nothing is taken to cancel between spans. If the same people are in both, the interval is too wide.",
    terms.some((term) => term.sd_source === "bound") && "With no clear standard deviation released, people are taken to differ as much as the range allows.",
    "It cannot see who dropped out. Of twenty comparisons, or twenty looks at one, expect one false finding.",
    !final && "Late reports may still change it.",
  ];
}

/** Zero stands in the middle, so that an interval which holds it is seen to. */
function drawInterval(chart, point, kind, ink) {
  const [value, low, high] = [point.value, point.low, point.high].map((number) => kind.scale * number);
  const reach = 1.15 * Math.max(-low, high) || 1;
  const error_x = { array: [high - value], arrayminus: [value - low], color: ink, thickness: 3, width: 7 };
  draw(chart, {
    traces: [{ type: "scatter", mode: "markers", meta: { role: "difference" }, x: [value], y: [0], marker: { size: 13, color: ink }, error_x }],
    xaxis: { range: [-reach, reach], nticks: 7, showgrid: true, zeroline: true, zerolinewidth: 1.5 },
    yaxis: { range: [-1, 1], visible: false },
    stops: [{ x: value, describe: () => [el("ul", valueLine(ink, "Difference", point, kind))] }],
  });
}
