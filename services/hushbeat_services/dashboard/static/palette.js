// The theme's colours, as Plotly needs them.

import { el } from "./dom.js";

export const MAX_COLOURED_COHORTS = 6;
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

/** Where there are too many cohorts to tell apart, only the chosen one has a colour. */
export function cohortColour(plan, cohort, chosen) {
  if (!cohort) return colour("ink");
  if (plan.cohorts.length <= MAX_COLOURED_COHORTS) return colour(`series-${plan.cohorts.indexOf(cohort)}`);
  return colour(cohort === chosen ? "series-0" : "quiet");
}

export function ramp(index, count) {
  const place = (index / Math.max(count - 1, 1)) * (RAMP_STOPS - 1);
  const stop = Math.min(Math.floor(place), RAMP_STOPS - 2);
  const [from, to] = [channels(`ramp-${stop}`), channels(`ramp-${stop + 1}`)];
  return `rgb(${from.map((value, at) => Math.round(value + (to[at] - value) * (place - stop)))})`;
}
