// Puts the panels on the page.

import { showChanges } from "./changes.js";
import { showCohorts } from "./cohorts.js";
import { makeControls, showSpan } from "./controls.js";
import { hasDistribution, showDistribution } from "./distribution.js";
import { byId } from "./dom.js";
import { showHeadline, showMeans } from "./means.js";
import { forgetColours } from "./palette.js";
import { showQuestions } from "./questions.js";
import { hasWear, showTurnout } from "./turnout.js";
import { showZones, zonesOf } from "./zones.js";

// The cards beside the main chart come first, because they can change its height.
const PANELS = [showHeadline, showCohorts, showChanges, showMeans, showZones, showDistribution, showTurnout, showQuestions];

export function makePage(plan) {
  document.title = `${plan.name} · Hushbeat`;
  byId("plan-name").textContent = plan.name;
  byId("zones-card").hidden = !zonesOf(plan).length;
  byId("distribution-card").hidden = !hasDistribution(plan);
  byId("wear").hidden = byId("wear-title").hidden = !hasWear(plan);
  makeControls(plan);
}

export function showData(plan, status, data) {
  byId("board").hidden = byId("download").hidden = !data;
  if (!data) return;
  forgetColours();
  showSpan(plan, status, data);
  for (const show of PANELS) show(plan, data);
  byId("board").dataset.version = data.version;
}
