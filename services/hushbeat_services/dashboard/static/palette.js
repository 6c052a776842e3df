// The theme's colours, as Plotly needs them.

import { el } from "./dom.js";

export const SERIES_COLOURS = 6;
const RAMP_STOPS = 4;
const known = new Map();

export const forgetColours = () => known.clear();

function channels(name) {
  if (!known.has(name)) {
    const probe = document.body.appendChild(el("i"));
    probe.style.color = `var(--${name})`;
    known.set(name, getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3).map(Number));
    probe.remove();
  }
  return known.get(name);
}

export const colour = (name) => `rgb(${channels(name)})`;
export const faded = (rgb, alpha) => rgb.replace("rgb(", "rgba(").replace(")", `,${alpha})`);

/** What the compared cohorts add up to is in ink, and those without a line of their own are grey. */
export function cohortColour({ whole, lines, listed }, cohort) {
  if (cohort === whole) return colour("ink");
  const index = (listed.length <= SERIES_COLOURS ? listed : lines).indexOf(cohort);
  return colour(index < 0 ? "quiet" : `series-${index}`);
}

export function ramp(index, count) {
  const place = (index / Math.max(count - 1, 1)) * (RAMP_STOPS - 1);
  const stop = Math.min(Math.floor(place), RAMP_STOPS - 2);
  const [from, to] = [channels(`ramp-${stop}`), channels(`ramp-${stop + 1}`)];
  return `rgb(${from.map((value, at) => Math.round(value + (to[at] - value) * (place - stop)))})`;
}
