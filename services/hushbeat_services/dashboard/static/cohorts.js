// The leading question's latest value in each compared cohort. Rows are reused, so that they keep the keyboard's focus.

import { byId, el, fill, key } from "./dom.js";
import { absenceText, hasValue, kindOf, marginText } from "./figures.js";
import { cohortLabel, dimensionLabel } from "./groups.js";
import { cohortColour } from "./palette.js";
import { headlineOf, latest } from "./series.js";
import { choice, choose } from "./state.js";

export function showCohorts(answers) {
  const { comparison, question } = answers;
  const statistic = headlineOf(answers);
  const [list, kind] = [byId("cohorts"), kindOf(statistic)];
  const cohorts = [comparison.whole, ...comparison.listed];
  byId("cohorts-title").textContent = comparison.by ? `By ${dimensionLabel(comparison.by)}` : "Cohorts";
  byId("cohorts-subject").textContent = `${question.labels[statistic.name]}${kind.unit && ` in ${kind.unit}`}, ± 95% interval`;
  const count = comparison.count.toLocaleString();
  byId("cohorts-note").textContent = comparison.listed.length < comparison.count ? `${comparison.listed.length.toLocaleString()} of ${count}. Search above for the rest.` : "";
  while (list.children.length > cohorts.length) list.lastChild.remove();
  let chosen;
  cohorts.forEach((cohort, index) => {
    const button = (list.children[index] ?? list.appendChild(row())).firstChild;
    const point = latest(answers, statistic.name, cohort);
    if (cohort === answers.cohort && button.ariaPressed !== "true") chosen = button;
    Object.assign(button, { value: cohort, title: cohortLabel(cohort), ariaPressed: String(cohort === answers.cohort) });
    button.dataset.by = comparison.by ?? choice("by");
    fill(button, [
      key(cohortColour(comparison, cohort)),
      el("bdi", cohortLabel(cohort)),
      hasValue(point) && el("b", kind.text(point.value)),
      el("small", hasValue(point) ? marginText(point, kind) : absenceText(point)),
    ]);
  });
  if (chosen) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 2;
}

function row() {
  const button = Object.assign(el("button"), { type: "button" });
  // The same dimension stays compared, so that the list does not change under the pointer.
  button.addEventListener("click", () => button.ariaPressed !== "true" && choose({ cohort: button.value, by: button.dataset.by }));
  return el("li", button);
}
