// Times as the reader sees them. Everywhere else a time is Unix seconds.

import { choice } from "./state.js";

export const DAY = 86400;
const UNITS = [["d", DAY, "day"], ["h", 3600, "hour"], ["m", 60, "minute"], ["s", 1, "second"]];
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const formats = new Map();

export const inUtc = () => choice("zone") === "utc";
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

export function timeText(time) {
  return format({ ...dateOptions(time), ...clockOptions(time), timeZoneName: "short" }).format(1000 * time);
}

export function spanText(start, end, utc = inUtc()) {
  if (start % DAY === 0 && end % DAY === 0) {
    return `${format(dateOptions(start), true).formatRange(1000 * start, 1000 * (end - 1))} (UTC)`;
  }
  const clock = clockOptions(start, end);
  const last = format({ ...(end - start < DAY ? {} : DATE), ...clock, timeZoneName: "short" }, utc);
  return `${format({ ...dateOptions(start), ...clock }, utc).format(1000 * start)}–${last.format(1000 * end)}`;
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
    for (let wall = Math.ceil(first / step) * step; wall <= last; wall += step) walls.push(wall);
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
  const tickvals = walls.filter((wall) => wall >= first).map(timeOf);
  return { tickvals, ticktext: tickvals.map((time) => label(wallOf(time))) };
}

const unitOf = (seconds) => UNITS.find(([, size]) => seconds % size === 0);
export const durationCode = (seconds) => seconds / unitOf(seconds)[1] + unitOf(seconds)[0];

export function parseDuration(code) {
  const size = (unit) => UNITS.find(([letter]) => letter === unit)[1];
  return [...code.matchAll(/(\d+)([dhms])/g)].reduce((sum, [, n, unit]) => sum + n * size(unit), 0);
}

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
