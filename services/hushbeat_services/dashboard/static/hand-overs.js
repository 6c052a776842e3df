// Changes of plan: their marks on the charts, and what changes with each.

import { secondsOf, timeText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { colour } from "./palette.js";

let times = [];

const sentence = (note) => note[0].toUpperCase() + note.slice(1);
export const handOversIn = ({ since, until }) => times.filter((at) => since < at && at < until);

export function setHandOvers(plan) {
  times = plan.hand_overs.map(({ at }) => secondsOf(at));
}

export function showHandOvers(plan) {
  const item = ({ at, earlier, later, notes, earlier_guarantee: { words } }) =>
    el(
      "li",
      el("p", el("b", timeText(secondsOf(at))), ...(earlier === later ? [": a new version of "] : [": from ", el("bdi", earlier), " to "]), el("bdi", later)),
      el("ul.quiet", ...notes.map((note) => el("li", sentence(note)))),
      el("details", el("summary", "The guarantees until then"), ...Object.values(words).map((text) => el("p.quiet", text))),
    );
  const list = byId("hand-overs-list");
  // Filling it again would close what the reader has opened.
  if (list.dataset.shown !== timeText(0)) fill(list, plan.hand_overs.toReversed().map(item));
  list.dataset.shown = timeText(0);
  byId("hand-overs").hidden = !times.length;
}

export const handOverMark = (at) => ({
  type: "line",
  x0: at,
  x1: at,
  yref: "paper",
  y0: 0,
  y1: 1,
  line: { color: colour("quiet"), width: 1.5, dash: "2px,3px" },
});

/** Whether a series that is drawn begins anew at a change of plan in view. */
export const beginsAnew = (data) =>
  Object.values(data.question_views).some(({ plans, headline, ...span }) =>
    handOversIn(span).some((at) => {
      const before = plans.findLast((one) => one.since < at);
      return !before || [...before.absent, ...before.parted].includes(headline) || before.absent_cohorts.length;
    }),
  );

/** What the changes of plan in view mean for a question's main chart. */
export function handOverRemarks(answers) {
  const { plans, headline, cohort, view, question } = answers;
  return handOversIn(answers).map((at) => {
    const before = plans.findLast((one) => one.since < at);
    const change = `The plan changed on ${timeText(at)}`;
    if (!before || before.absent.includes(headline)) return `${change}, and this was not asked before.`;
    if (before.absent_cohorts.includes(cohort)) return `${change}, and this cohort is new with it.`;
    if (before.parted.includes(headline) || before.parted_cohorts.includes(cohort)) return `${change}. The figures before and after are not one series.`;
    if (before.view !== view) return `${change}. Earlier windows do not make up this view, and are drawn singly.`;
    const grown = before.absent_cohorts.length && cohort === answers.comparison.whole;
    return question.featured && `${change}, and the series goes on across it${grown ? ", with new cohorts that can shift the whole" : ""}.`;
  });
}
