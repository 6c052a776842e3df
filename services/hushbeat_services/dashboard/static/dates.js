// The From and To fields. A plan whose windows are whole days of its clock takes dates, both included.

import { DAY, fromWall, secondsOf, toWall } from "./clock.js";
import { byId } from "./dom.js";
import { fixSpan } from "./state.js";

const LAST_DATE = "2105-01-01";
const fields = () => [byId("since"), byId("until")];
let byDay; // whether the fields hold dates
let shown; // the span on screen

export function makeDates(plan) {
  byDay = plan.step_seconds % DAY === 0 && secondsOf(plan.origin) % DAY === 0;
  byId("utc-days").hidden = !byDay || plan.clock === "local";
  const kind = byDay
    ? { type: "date", max: LAST_DATE }
    : { type: "datetime-local", max: `${LAST_DATE}T00:00`, step: plan.step_seconds % 60 || secondsOf(plan.origin) % 60 ? 1 : 60 };
  for (const field of fields()) Object.assign(field, kind).addEventListener("change", typeSpan);
}

function typeSpan() {
  const [from, to] = fields().map((field) => field.valueAsNumber / 1000);
  const [since, until] = byDay ? [from, to + DAY] : [fromWall(from), fromWall(to)];
  if (!(since >= 0 && until >= 0) || fields().some((field) => field.validity.rangeOverflow)) {
    complain("Fill in From and To, with years from 1970 to 2104.");
  } else if (since >= until) {
    complain(`From must ${byDay ? "not be later" : "be earlier"} than To. The charts still show the last span.`);
  } else {
    complain("");
    fixSpan(since, until);
  }
}

function complain(message) {
  byId("span-problem").textContent = message;
  for (const field of fields()) field.ariaInvalid = String(Boolean(message));
}

/** What the reader is typing, or has yet to correct, is left as it is. */
export function showDates(span = shown) {
  shown = span;
  if (!span || byId("span-problem").textContent) return;
  const { since, until } = span;
  const times = byDay ? [since, until - DAY] : [toWall(since), toWall(until)];
  fields().forEach((field, index) => {
    if (field !== document.activeElement) field.valueAsNumber = 1000 * times[index];
  });
}

export function resetDates() {
  if (!byId("span-problem").textContent) return;
  complain("");
  showDates();
}
