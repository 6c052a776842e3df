// Puts the panels on the page.

import { hasChanges, showChanges } from "./changes.js";
import { showCohorts } from "./cohorts.js";
import { makeControls, showSpan } from "./controls.js";
import { hasDistribution, showDistribution } from "./distribution.js";
import { byId } from "./dom.js";
import { showHeadline, showMeans } from "./means.js";
import { forgetColours } from "./palette.js";
import { showQuestions } from "./questions.js";
import { featured } from "./series.js";
import { hasWear, showTurnout } from "./turnout.js";
import { showZones, zonesOf } from "./zones.js";

// The cards beside the main chart come first, because they can change its height.
const MAIN_PANELS = [showHeadline, showCohorts, showChanges, showMeans, showZones, showDistribution, showTurnout];

export function makePage(plan) {
  document.title = `${plan.name} · Hushbeat`;
  byId("plan-name").textContent = plan.name;
  byId("top").hidden = byId("details").hidden = !featured(plan);
  if (featured(plan)) makeMainPanels(plan);
  makeControls(plan);
}

function makeMainPanels(plan) {
  const { title, unit } = featured(plan).signals[0];
  byId("means").ariaLabel = `Mean ${title} over time`;
  byId("zones").ariaLabel = `Zones of ${title} over time`;
  byId("zones-subject").textContent = `share of worn devices, by ${unit}`;
  byId("distribution").ariaLabel = `Distribution of ${title}`;
  byId("changes-card").hidden = !hasChanges(plan);
  byId("zones-card").hidden = !zonesOf(plan).length;
  byId("distribution-card").hidden = !hasDistribution(plan);
  byId("wear").hidden = byId("wear-title").hidden = !hasWear(plan);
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
  if (featured(plan)) for (const show of MAIN_PANELS) show(plan, data);
  showQuestions(plan, data);
  byId("board").dataset.version = data.version;
}
