// The changes that the server flagged, and how often it would do so by chance.

import { perText, secondsOf, spanText, timeText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { changeText } from "./figures.js";
import { cohortLabel, isWithin, valuesOf } from "./groups.js";
import { beginsAnew } from "./hand-overs.js";

const MAX_LISTED = 50;
const FAR_MORE = 1.5;

/** The flags to shade on a chart of these statistics: those of the chosen cohort, and of any part of it. */
export const flagsOn = ({ flags, cohort }, names) => flags.filter((flag) => names.includes(flag.statistic) && isWithin(flag.cohort, cohort));

/**
 * One event is flagged in many cells and roll-ups. Those on the page speak for the others, unless one
 * of those changed far more. Main statistics come first.
 */
export function flagsToTell(plan, flags, { whole, listed }, chosen) {
  const shown = new Set([chosen, whole, ...listed]);
  const told = flags.filter((flag) => shown.has(flag.cohort));
  const echoes = (a, b) => a.statistic === b.statistic && a.change * b.change > 0 && a.start < b.end && b.start < a.end;
  const fineness = ({ cohort }) => (cohort ? valuesOf(cohort).filter(Boolean).length : Infinity);
  const others = flags.filter((flag) => !shown.has(flag.cohort));
  for (const flag of others.sort((a, b) => fineness(a) - fineness(b) || Math.abs(b.change) - Math.abs(a.change))) {
    if (!told.some((other) => echoes(flag, other) && flag.change / other.change < FAR_MORE)) told.push(flag);
  }
  return [true, false].flatMap((main) => told.filter((flag) => recordsOf(plan, flag).main === main));
}

export function showChanges(plan, data) {
  const { flags, compared, since, cohorts } = data.all_changes;
  const cycle = perText(plan.flags.cycle_seconds);
  const earlier = cycle === "day" ? "days" : "periods";
  const late = secondsOf(since) > data.since;
  const part = late ? " in the part that was searched" : "";
  const hidden = data.series.some((one) => one.statistic === data.question_views[plan.questions[0].name].headline && one.value.includes(null));
  const none = compared
    ? `No change beyond the noise${part || " in the span shown"}. Other times may have some.${hidden ? " Suppressed values could not be searched." : ""}`
    : `Nothing to compare${part || " yet"}. That takes releases from earlier ${earlier}.`;
  const apart = plan.flags.statistics.some((test) => test.shared_by < plan.flags.statistics.length);
  const told = flagsToTell(plan, flags, data.comparison, data.cohort).slice(0, MAX_LISTED);
  const more = flags.length > told.length && `And ${(flags.length - told.length).toLocaleString()} more, in other cohorts or earlier.`;
  const last = data.searching ? `Searching earlier ${earlier}…` : flags.length ? more : none;
  fill(byId("changes"), [...told.map((flag) => flagItem(plan, flag, true)), last && el(flags.length ? "li.quiet" : "li", last)]);
  byId("changes-count").textContent = `${flags.length || ""} beyond the noise`;
  byId("changes-method").textContent =
    (late && !data.searching ? `One search can read no further back than ${timeText(secondsOf(since))}. ` : "") +
    (beginsAnew(data) ? `A series that begins with a new plan is not searched in its first two ${earlier}. ` : "") +
    (cohorts < plan.flags.cohorts ? "Only the cohorts listed above were searched. " : "") +
    `Flagged: clearly apart from the same time on most earlier ${earlier}. ` +
    `The chance of any false alarm, over all cohorts, is at most ${100 * plan.flags.false_alarm_chance}% per ${cycle}` +
    (apart ? " for the mean heart rate, and as much again for all else." : ".");
}

function recordsOf(plan, flag) {
  const question = plan.questions.find(({ name }) => name === flag.question);
  const statistic = question.statistic_records.find(({ name }) => name === flag.statistic);
  return { question, statistic, main: ["mean", "share", "slope"].includes(statistic.measure) };
}

/** What changed. The title of a question with one main statistic says it. */
function subjectOf({ question, statistic, main }, titled) {
  const label = question.labels[statistic.name];
  if (main) return [titled && question.title, question.kind === "category" && label].filter(Boolean).join(": ");
  const what = statistic.between ? `Share ${label} ${question.signals[0].unit}` : label;
  return titled && question.name ? `${what} (${question.name})` : what;
}

/** `titled` is for a flag away from its question's card. */
export function flagItem(plan, flag, titled) {
  const records = recordsOf(plan, flag);
  const [arrow, word] = flag.change > 0 ? ["▲", "higher"] : ["▼", "lower"];
  const what = subjectOf(records, titled);
  return el(
    "li.flag",
    el("b", `${arrow} `, el("bdi", cohortLabel(flag.cohort))),
    ` about ${changeText(flag.change, records.statistic)} ${word}`,
    what && el("p", el("bdi", what)),
    el("p", spanText(secondsOf(flag.start), secondsOf(flag.end))),
  );
}
