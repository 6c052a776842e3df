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
  const late = secondsOf(since) > data.since;
  const part = late ? " in the part that was searched" : "";
  const [mean] = statisticsOf(plan, "mean");
  const hidden = data.series.some((one) => one.statistic === mean.name && one.value.includes(null));
  const none = compared
    ? `No change beyond the noise${part}.${hidden ? " Suppressed means could not be searched." : ""}`
    : `Nothing to compare${part || " yet"}. That takes released means from earlier ${earlier}.`;
  const last = data.searching ? `Searching earlier ${earlier}…` : !flags.length && none;
  fill(byId("changes"), [...flags.map(flagItem), last && el("li", last)]);
  byId("changes-count").textContent = `${flags.length || ""} beyond the noise`;
  byId("changes-method").textContent =
    (late && !data.searching ? `One search can read no further back than ${timeText(secondsOf(since))}. ` : "") +
    `Flagged: a mean clearly more than ${plan.flags.smallest_change_bpm} bpm from the same time on most earlier ${earlier}. ` +
    `The chance of any false alarm, over all cohorts, is at most ${100 * plan.flags.false_alarm_chance}% per ${cycle}.`;
}

function flagItem(flag) {
  const [arrow, word] = flag.change_bpm > 0 ? ["▲", "higher"] : ["▼", "lower"];
  return el(
    "li.flag",
    el("b", `${arrow} `, el("bdi", cohortLabel(flag.cohort))),
    ` about ${BPM.text(Math.abs(flag.change_bpm))} bpm ${word}`,
    el("p", spanText(secondsOf(flag.start), secondsOf(flag.end))),
  );
}
