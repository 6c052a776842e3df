// Puts the panels on the page.

import { showChanges } from "./changes.js";
import { setClock } from "./clock.js";
import { showCohorts } from "./cohorts.js";
import { makeControls, showSpan } from "./controls.js";
import { makeDifference, suggestDifference } from "./difference.js";
import { byId } from "./dom.js";
import { hasSeveralCohorts, setDimensions } from "./groups.js";
import { setHandOvers, showHandOvers } from "./hand-overs.js";
import { forgetColours } from "./palette.js";
import { fitCharts } from "./plot.js";
import { makeQuestions, showQuestions } from "./questions.js";
import { answersTo } from "./series.js";

export function makePage(plan) {
  document.title = `${plan.name} · Hushbeat`;
  byId("plan-name").textContent = plan.name;
  setClock(plan);
  setDimensions(plan);
  setHandOvers(plan);
  byId("cohorts-card").hidden = !hasSeveralCohorts(plan);
  byId("changes-card").hidden = !plan.flags.statistics.length;
  makeQuestions(plan);
  byId("details-title").hidden = plan.questions.length === 1 || !byId("details").children.length;
  makeControls(plan);
  makeDifference(plan);
}

/** The figures at hand answer other choices than the controls show. They fade, or go if no more can come. */
export function withholdData(offline) {
  byId("board").ariaBusy = "true";
  byId("download").removeAttribute("href");
  if (offline) byId("board").hidden = true;
}

export function showData(plan, status, data) {
  byId("board").ariaBusy = "false";
  byId("board").hidden = byId("download").hidden = !data;
  if (!data) return;
  forgetColours();
  showSpan(plan, status, data);
  showCohorts(answersTo(plan.questions[0], data));
  showChanges(plan, data);
  showQuestions(plan, data);
  showHandOvers(plan);
  suggestDifference(plan, status, data);
  fitCharts();
  byId("board").dataset.version = data.version;
}
