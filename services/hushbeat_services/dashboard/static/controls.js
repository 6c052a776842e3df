// The controls: they write to the URL, and show what it says.

import { DAY, clockName, durationCode, perText, secondsOf } from "./clock.js";
import { makeDates, resetDates, showDates } from "./dates.js";
import { makeDimensions, showCompared, showDimensions } from "./dimensions.js";
import { byId, el } from "./dom.js";
import { choice, choose, fixSpan, followNewest, isFixed, isoTime } from "./state.js";

const LENGTHS = [60, 300, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const CHECKS = ["smooth", "truth"];
let shown; // the span on screen, and the span that has releases

export function makeControls(plan) {
  const { step_seconds: window, period_seconds: period, default_range_seconds: usual } = plan;
  const multiples = (span) => LENGTHS.filter((seconds) => seconds > span && seconds % span === 0);
  // Each question is offered at least one view that pools its answers.
  const blocks = [...new Set([...multiples(window).slice(0, 3), ...plan.questions.flatMap((one) => multiples(one.span_seconds).slice(0, 1))])];
  const soFar = `${period === DAY ? "Day" : "Period"} so far (${clockName()})`;
  makeDimensions(plan);
  byId("zone").hidden = plan.clock === "local";
  byId("wearers-clock").hidden = plan.clock !== "local";
  byId("view").append(
    new Option(window === DAY ? "Each day" : `Each ${window === plan.window_seconds ? "window" : "period"} (${durationCode(window)})`, ""),
    ...blocks.map((seconds) => new Option(`Trailing ${perText(seconds)}`, `trailing:${durationCode(seconds)}`)),
    ...blocks.map((seconds) => new Option(`Every ${perText(seconds)}`, `every:${durationCode(seconds)}`)),
    ...(window < period ? [new Option(soFar, "to-date")] : []),
  );
  for (const name of ["view", "zone", "theme"]) {
    byId(name).addEventListener("change", (event) => choose({ [name]: event.target.value }));
  }
  byId("truth-control").hidden = !plan.simulated;
  byId("smooth-control").hidden = !plan.means_and_shares.length;
  for (const name of CHECKS) byId(name).addEventListener("change", (event) => choose({ [name]: event.target.checked && "1" }));

  const shorter = LENGTHS.filter((seconds) => seconds < usual && seconds >= 4 * window).slice(-1);
  const longer = LENGTHS.filter((seconds) => seconds > usual && seconds <= plan.limits.windows * window).slice(0, 3);
  for (const code of [...[...shorter, usual, ...longer].map(durationCode), "all"]) {
    const button = Object.assign(el("button", code === "all" ? "All" : code), { type: "button", value: code });
    button.addEventListener("click", () => {
      resetDates();
      if (button.ariaPressed !== "true") choose({ range: code, since: "", until: "" });
    });
    byId("ranges").append(button);
  }
  byId("follow").addEventListener("click", followNewest);
  byId("earlier").addEventListener("click", () => move(-1));
  byId("later").addEventListener("click", () => move(1));
  makeDates(plan);
}

function move(direction) {
  if (!shown || byId(direction < 0 ? "earlier" : "later").ariaDisabled === "true") return;
  const shift = direction * Math.ceil((shown.until - shown.since) / shown.window / 2) * shown.window;
  if (direction > 0 && shown.until + shift >= shown.newest) followNewest();
  else fixSpan(shown.since + shift, shown.until + shift);
}

export function showChoices(plan) {
  const view = choice("view") === "window" ? "" : choice("view");
  if (![...byId("view").options].some((option) => option.value === view)) byId("view").append(new Option(view, view));
  byId("view").value = view;
  showDimensions();
  for (const name of ["zone", "theme"]) byId(name).value = choice(name);
  for (const name of CHECKS) byId(name).checked = Boolean(choice(name));
  document.documentElement.dataset.theme = choice("theme");
  const range = choice("range") || durationCode(plan.default_range_seconds);
  for (const button of byId("ranges").children) button.ariaPressed = String(!isFixed() && button.value === range);
  byId("follow").hidden = !isFixed();
  resetDates();
}

export function showSpan(plan, status, data) {
  const { since, until } = data;
  shown = { since, until, window: plan.step_seconds, newest: secondsOf(status.newest_window_end) };
  byId("earlier").ariaDisabled = String(since <= secondsOf(status.since));
  byId("later").ariaDisabled = String(!isFixed());
  showDates(shown);
  showCompared(data.comparison);
  const query = { cohort: data.cohort, by: choice("by"), view: choice("view") || "window", since: isoTime(since), until: isoTime(until) };
  byId("download").href = `api/v1/board.csv?${new URLSearchParams(query)}`;
}
