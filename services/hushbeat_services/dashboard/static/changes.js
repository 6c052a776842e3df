// The changes that the server flagged, and how often it would do so by chance.

import { perText, secondsOf, spanText, timeText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { tenths } from "./figures.js";
import { cohortLabel, statisticsOf } from "./series.js";

// The server searches only the mean heart rate, and its keys say so.
const BPM = tenths("bpm");
export const hasChanges = (plan) => statisticsOf(plan, "mean").some((mean) => mean.unit === BPM.unit);

export function showChanges(plan, data) {
  const { flags, compared, since } = data.changes;
  const cycle = perText(plan.flags.cycle_seconds);
  const earlier = cycle === "day" ? "days" : "periods";
  const none = compared ? "No change beyond the noise." : `Nothing to compare yet. That takes released means from earlier ${earlier}.`;
  const alike = Map.groupBy(flags, (flag) => `${flag.change_bpm > 0} ${flag.cohort}`);
  fill(byId("changes"), flags.length ? [...alike.values()].map(flagItem) : [el("li", none)]);
  byId("changes-method").textContent =
    (compared && secondsOf(since) > data.since ? `Searched since ${timeText(secondsOf(since))}. ` : "") +
    `Flagged: a mean clearly more than ${plan.flags.smallest_change_bpm} bpm from the same time on most earlier ${earlier}. ` +
    `The chance of any false alarm, over all cohorts, is at most ${100 * plan.flags.false_alarm_chance}% per ${cycle}.`;
}

/** One cohort’s newest flag in one direction. The chart shades the earlier ones too. */
function flagItem([flag, ...earlier]) {
  const [arrow, word] = flag.change_bpm > 0 ? ["▲", "higher"] : ["▼", "lower"];
  return el(
    "li.flag",
    el("b", `${arrow} `, el("bdi", cohortLabel(flag.cohort))),
    ` about ${BPM.text(Math.abs(flag.change_bpm))} bpm ${word}`,
    el("p", spanText(secondsOf(flag.start), secondsOf(flag.end)), earlier.length > 0 && `, and ${earlier.length} earlier`),
  );
}
