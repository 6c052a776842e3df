// The panel that tests a difference: its choices, which live in the URL, and the query that they make.

import { secondsOf } from "./clock.js";
import { dateField, showTime, timeIn } from "./dates.js";
import { showResult } from "./difference-result.js";
import { makeGroupPicker } from "./dimensions.js";
import { byId, el } from "./dom.js";
import { hasSeveralCohorts } from "./groups.js";
import { assume, choice, choose, isoTime } from "./state.js";

const KINDS = { groups: "Two groups", spans: "Two spans", changes: "Two groups’ changes" };
const SPAN = ["since", "until"];
const BASELINE = ["baseline_since", "baseline_until"];
const PARAMETERS = ["statistic", "cohort", "against", ...SPAN, ...BASELINE];

const own = (name) => `diff_${name}`;
const kind = () => (Object.hasOwn(KINDS, choice("diff")) ? choice("diff") : "");
const applies = (name, to = kind()) => Boolean(to) && !(to === "spans" ? name === "against" : to === "groups" && BASELINE.includes(name));
let form; // made when the panel is first opened
let suggested; // once the charts have been drawn

/** Its parameters are those of /compare, where an empty group is the whole fleet. */
export function differenceQuery() {
  const names = PARAMETERS.filter((name) => applies(name) && (choice(own(name)) || name === "against"));
  return kind() && suggested ? new URLSearchParams(names.map((name) => [name, choice(own(name))])).toString() : null;
}

export function makeDifference(plan) {
  byId("difference").hidden = !plan.means_and_shares.length;
  for (const value of hasSeveralCohorts(plan) ? Object.keys(KINDS) : ["spans"]) {
    const button = Object.assign(el("button", KINDS[value]), { type: "button", value });
    button.addEventListener("click", () => value !== kind() && open(value));
    byId("difference-kinds").append(button);
  }
  byId("difference-close").addEventListener("click", () => open(""));
}

/** What the reader has chosen stays. The rest starts from the groups and the span on the charts. */
function open(wanted) {
  const spanIsNew = BASELINE.some((name) => applies(name, wanted) && !applies(name));
  const value = (name) => {
    if (!applies(name, wanted)) return "";
    if (spanIsNew && [...SPAN, ...BASELINE].includes(name)) return suggested.apart[name];
    return applies(name) ? choice(own(name)) : wanted === "spans" && name === "cohort" ? choice("cohort") : suggested[name];
  };
  const values = Object.fromEntries(PARAMETERS.map((name) => [own(name), value(name)]));
  if (applies("against", wanted) && !applies("against") && values.diff_against === values.diff_cohort) values.diff_against = suggested.cohort;
  choose({ diff: wanted, ...values });
}

export function suggestDifference(plan, status, { since, until, cohort, comparison }) {
  const [first, newest] = [secondsOf(status.since), secondsOf(status.newest_window_end)];
  const [start, end] = [Math.max(since, first), Math.min(until, newest)];
  // Two spans of one length, in whole periods if there are enough, so that a daily rhythm cancels.
  const most = Math.min(end - start, (end - first) / 2);
  const grain = most >= plan.period_seconds ? plan.period_seconds : plan.step_seconds;
  const length = Math.max(grain, most - (most % grain));
  const times = (...seconds) => Object.fromEntries(seconds.map((time, index) => [[...SPAN, ...BASELINE][index], isoTime(Math.max(time, 0))]));
  const firstValues = (plan.dimensions[0]?.values ?? plan.cohorts).slice(0, 2).map((value) => [value, ...plan.dimensions.slice(1).map(() => "*")].join("/"));
  const groups = [...new Set([cohort !== comparison.whole && cohort, ...comparison.listed, ...firstValues].filter(Boolean))];
  const arriving = !suggested;
  suggested = { cohort: groups[0], against: groups[1], ...times(start, end), apart: times(end - length, end, end - 2 * length, end - length) };
  if (arriving) completeLink();
}

/** A link that names neither group, or neither span, starts from those that the button would. */
function completeLink() {
  for (const [names, values] of [[["cohort", "against"], suggested], [[...SPAN, ...BASELINE], suggested.apart]]) {
    if (names.every((name) => applies(name) && !choice(own(name)))) assume(Object.fromEntries(names.map((name) => [own(name), values[name]])));
  }
}

function makeForm(plan) {
  const row = (title, ...fields) => Object.assign(el("div.choice", el("span", title), el("div", ...fields)), { role: "group", ariaLabel: title });
  const statistic = Object.assign(el("select", ...plan.questions.map((question) => optionsOf(plan, question))), { id: own("statistic"), ariaLabel: "Statistic" });
  statistic.addEventListener("change", () => choose({ [statistic.id]: statistic.value }));
  const group = (title, name) => {
    const picker = makeGroupPicker(plan, own(name));
    return { name, node: row(title, ...picker.nodes), show: picker.show };
  };
  const span = (title, names) => {
    const fields = names.map((name, isEnd) => {
      const field = dateField(Object.assign(el("input"), { id: own(name), ariaLabel: isEnd ? "Its end" : "Its start" }));
      field.addEventListener("change", () => {
        const time = timeIn(field, isEnd);
        if (!field.value || (time >= 0 && !field.validity.rangeOverflow)) choose({ [field.id]: field.value && isoTime(time) });
      });
      return field;
    });
    const show = () => fields.forEach((field, isEnd) => showTime(field, secondsOf(choice(field.id)), isEnd));
    return { name: names[0], node: row(title, fields[0], el("span.quiet", "to"), fields[1]), show };
  };
  const rows = [
    { name: "statistic", node: row("Statistic", statistic), show: () => (statistic.value = choice(statistic.id) || plan.means_and_shares[0]) },
    ...(hasSeveralCohorts(plan) ? [group("Group", "cohort"), group("Against", "against")] : []),
    span("Span", SPAN),
    span("Baseline", BASELINE),
  ];
  byId("difference-form").append(...rows.map(({ node }) => node));
  return rows;
}

function optionsOf(plan, question) {
  const records = question.statistic_records.filter(({ name, measure }) => plan.means_and_shares.includes(name) && measure !== "cdf");
  const text = ({ name, measure, between }) => {
    if (between && measure !== "share") return `Share ${question.labels[name]} ${question.signals[0].unit}`;
    return measure === "coverage" || question.kind === "category" ? question.labels[name] : question.title;
  };
  return records.length ? Object.assign(el("optgroup", ...records.map((one) => new Option(text(one), one.name))), { label: question.title }) : null;
}

/** `answer` is the server's to the panel's present choices, if it has come. */
export function showDifference(plan, answer) {
  for (const button of byId("difference-kinds").children) button.ariaPressed = String(button.value === kind());
  byId("difference-body").hidden = byId("difference-close").hidden = !kind();
  if (!kind()) return;
  form ??= makeForm(plan);
  for (const { name, node, show } of form) {
    node.hidden = !applies(name);
    show();
  }
  showResult(plan, answer);
}
