// Each cohort's latest mean. Its rows are made once, so that they keep the keyboard's focus.

import { byId, el, fill, key } from "./dom.js";
import { BPM, absenceText, hasValue } from "./figures.js";
import { cohortColour } from "./palette.js";
import { FLEET, cohortLabel, latest } from "./series.js";
import { choose } from "./state.js";

export function showCohorts(plan, data) {
  const list = byId("cohorts");
  let chosen;
  [FLEET, ...plan.cohorts].forEach((cohort, index) => {
    const button = (list.children[index] ?? list.appendChild(row(cohort))).firstChild;
    const point = latest(data, "mean_bpm", cohort);
    const margin = hasValue(point) && Math.max(point.high - point.value, point.value - point.low);
    if (cohort === data.cohort && button.ariaPressed !== "true") chosen = button;
    button.ariaPressed = String(cohort === data.cohort);
    fill(button, [
      key(cohortColour(plan, cohort, data.cohort)),
      el("bdi", cohortLabel(cohort)),
      hasValue(point) && el("b", BPM.text(point.value)),
      el("small", hasValue(point) ? `±${BPM.text(margin)}` : absenceText(point)),
    ]);
  });
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 2;
}

function row(cohort) {
  const button = Object.assign(el("button"), { type: "button", title: cohortLabel(cohort) });
  button.addEventListener("click", () => choose({ cohort }));
  return el("li", button);
}
