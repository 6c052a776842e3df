// Times as the reader sees them. Everywhere else a time is seconds on the plan's clock: Unix time,
// or the wearers' own wall clock read as if it were UTC. The second is in no zone, and is never converted.

import { choice } from "./state.js";

export const DAY = 86400;
const UNITS = [["d", DAY, "day"], ["h", 3600, "hour"], ["m", 60, "minute"], ["s", 1, "second"]];
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const FIRST_MONDAY = 4 * DAY;
const formats = new Map();

let wearersClock = false;

export const setClock = (plan) => (wearersClock = plan.clock === "local");
export const clockName = () => (wearersClock ? "wearers’ time" : "UTC");
const inUtc = () => wearersClock || choice("zone") === "utc";
export const secondsOf = (iso) => Date.parse(iso) / 1000;

function format(options, utc = inUtc()) {
  const name = JSON.stringify([options, utc]);
  const timeZone = utc ? "UTC" : undefined;
  if (!formats.has(name)) formats.set(name, new Intl.DateTimeFormat(undefined, { ...options, timeZone }));
  return formats.get(name);
}

const DATE = { day: "numeric", month: "short" };
const yearOf = (milliseconds) => new Date(milliseconds).getUTCFullYear();
const dateOptions = (time) => (yearOf(1000 * time) === yearOf(Date.now()) ? DATE : { ...DATE, year: "numeric" });
const clockOptions = (...times) => ({
  hour: "2-digit",
  minute: "2-digit",
  second: times.some((time) => time % 60) ? "2-digit" : undefined,
  hourCycle: "h23",
});

/** A real moment, such as a deadline. */
export function instantText(time) {
  const options = { ...dateOptions(time), ...clockOptions(time), timeZoneName: "short" };
  return format(options, choice("zone") === "utc").format(1000 * time);
}

export function timeText(time) {
  if (!wearersClock) return instantText(time);
  return `${format({ ...dateOptions(time), ...clockOptions(time) }).format(1000 * time)} ${clockName()}`;
}

export function spanText(start, end, utc = inUtc()) {
  if (start % DAY === 0 && end % DAY === 0) {
    return `${format(dateOptions(start), true).formatRange(1000 * start, 1000 * (end - 1))} (${clockName()})`;
  }
  const clock = clockOptions(start, end);
  const last = format({ ...(end - start < DAY ? {} : DATE), ...clock, timeZoneName: wearersClock ? undefined : "short" }, utc);
  const text = `${format({ ...dateOptions(start), ...clock }, utc).format(1000 * start)}–${last.format(1000 * end)}`;
  return wearersClock ? `${text} ${clockName()}` : text;
}

const offset = (time) => (inUtc() ? 0 : -60 * new Date(1000 * time).getTimezoneOffset());
/** What the reader's wall clock shows, as if it were a time in UTC; and back. */
export const toWall = (time) => time + offset(time);
export const fromWall = (wall) => wall - offset(wall - offset(wall));

/**
 * At most `count` round wall-clock times. Plotly knows no zones, so it gets plain numbers.
 * A span of UTC days is marked in those, as `spanText` names them.
 */
export function ticks({ since, until, step_seconds: grain }, count) {
  const byDay = [since, until, grain].every((seconds) => seconds % DAY === 0);
  const [wallOf, timeOf] = byDay ? [Number, Number] : [toWall, fromWall];
  const least = Math.max((until - since) / count, byDay ? DAY : 0);
  const step = TICK_SECONDS.find((seconds) => seconds >= least);
  const [first, last] = [wallOf(since), wallOf(until)];
  const walls = [];
  if (step) {
    const anchor = step % (7 * DAY) ? 0 : FIRST_MONDAY;
    for (let wall = anchor + Math.ceil((first - anchor) / step) * step; wall <= last; wall += step) walls.push(wall);
  } else {
    const months = [1, 2, 3, 6].find((n) => 31 * n * DAY >= least) ?? 12 * Math.ceil(least / 366 / DAY);
    const year = yearOf(1000 * first);
    for (let month = 0; Date.UTC(year, month) / 1000 <= last; month += months) {
      walls.push(Date.UTC(year, month) / 1000);
    }
  }
  const date = step ? DATE : { month: "short", year: "numeric" };
  const clock = clockOptions(step ?? 0);
  const label = (wall) => format(wall % DAY ? clock : date, true).format(1000 * wall);
  const times = walls.filter((wall) => wall >= first).map(timeOf);
  // A day's date stands under its point, in its middle.
  const shift = byDay && step && grain === DAY ? DAY / 2 : 0;
  return { tickvals: times.map((time) => time + shift), ticktext: times.map((time) => label(wallOf(time))) };
}

const unitOf = (seconds) => UNITS.find(([, size]) => seconds % size === 0);
export const durationCode = (seconds) => seconds / unitOf(seconds)[1] + unitOf(seconds)[0];

/** As it reads after "per" or "each": `day`, `15 minutes`. */
export function perText(seconds) {
  const [, size, word] = unitOf(seconds);
  return seconds === size ? word : `${seconds / size} ${word}s`;
}

export function roughDuration(seconds) {
  const [, size, word] = UNITS.find(([, unit]) => seconds >= 2 * unit) ?? UNITS.at(-1);
  const count = Math.floor(seconds / size);
  return `${count.toLocaleString()} ${word}${count === 1 ? "" : "s"}`;
}
