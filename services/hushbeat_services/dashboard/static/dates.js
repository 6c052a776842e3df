// The From and To fields. A plan whose windows are whole days of its clock takes dates, both included.

import { DAY, fromWall, secondsOf, toWall } from "./clock.js";
import { byId } from "./dom.js";
import { fixSpan } from "./state.js";

const LAST_DATE = "2105-01-01";
const fields = () => [byId("since"), byId("until")];
let byDay; // whether the fields hold dates
let kind; // the attributes of such a field
let shown; // the span on screen

export function makeDates(plan) {
  byDay = plan.step_seconds % DAY === 0 && secondsOf(plan.origin) % DAY === 0;
  byId("utc-days").hidden = !byDay || plan.clock === "local";
  kind = byDay
    ? { type: "date", max: LAST_DATE }
    : { type: "datetime-local", max: `${LAST_DATE}T00:00`, step: plan.step_seconds % 60 || secondsOf(plan.origin) % 60 ? 1 : 60 };
  for (const field of fields()) dateField(field).addEventListener("change", typeSpan);
}

export const dateField = (field) => Object.assign(field, kind);

/** The start or end of a span that a field holds, or NaN. */
export function timeIn(field, isEnd) {
  const wall = field.valueAsNumber / 1000;
  return byDay ? wall + isEnd * DAY : fromWall(wall);
}

/** What the reader is typing is left as it is. NaN empties the field. */
export function showTime(field, time, isEnd) {
  if (field !== document.activeElement) field.valueAsNumber = 1000 * (byDay ? time - isEnd * DAY : toWall(time));
}

function typeSpan() {
  const [since, until] = fields().map(timeIn);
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

/** What the reader has yet to correct is left as it is. */
export function showDates(span = shown) {
  shown = span;
  if (!span || byId("span-problem").textContent) return;
  fields().forEach((field, isEnd) => showTime(field, isEnd ? span.until : span.since, isEnd));
}

export function resetDates() {
  if (!byId("span-problem").textContent) return;
  complain("");
  showDates();
}
