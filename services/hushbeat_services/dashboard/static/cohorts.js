// Each cohort's latest mean. Its rows are made once, so that they keep the keyboard's focus.

import { byId, el, fill, key } from "./dom.js";
import { absenceText, hasValue, tenths } from "./figures.js";
import { cohortColour } from "./palette.js";
import { FLEET, cohortLabel, latest, statisticsOf } from "./series.js";
import { choose } from "./state.js";

export function showCohorts(plan, data) {
  const [mean] = statisticsOf(plan, "mean");
  if (!mean) return;
  const [list, kind] = [byId("cohorts"), tenths(mean.unit)];
  byId("cohorts-subject").textContent = `mean in ${mean.unit}, ± 95% interval`;
  let chosen;
  [FLEET, ...plan.cohorts].forEach((cohort, index) => {
    const button = (list.children[index] ?? list.appendChild(row(cohort))).firstChild;
    const point = latest(data, mean.name, cohort);
    const margin = hasValue(point) && Math.max(point.high - point.value, point.value - point.low);
    if (cohort === data.cohort && button.ariaPressed !== "true") chosen = button;
    button.ariaPressed = String(cohort === data.cohort);
    fill(button, [
      key(cohortColour(plan, cohort, data.cohort)),
      el("bdi", cohortLabel(cohort)),
      hasValue(point) && el("b", kind.text(point.value)),
      el("small", hasValue(point) ? `±${kind.text(margin)}` : absenceText(point)),
    ]);
  });
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 2;
}

function row(cohort) {
  const button = Object.assign(el("button"), { type: "button", title: cohortLabel(cohort) });
  button.addEventListener("click", () => choose({ cohort }));
  return el("li", button);
}
