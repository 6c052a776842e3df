// A card for each question. The first leads the page, and its smaller charts are cards of their own.

import { flagItem, flagsToTell } from "./changes.js";
import { showCompared } from "./compared.js";
import { detailsOf } from "./details.js";
import { byId, el, fill } from "./dom.js";
import { handOverRemarks } from "./hand-overs.js";
import { showHeadline, viewRemarks } from "./headline.js";
import { showShares } from "./question-category.js";
import { showWeights } from "./question-model.js";
import { showSalientPoints } from "./question-salient-points.js";
import { answersTo, statisticsOf } from "./series.js";
import { smoothingRemarks } from "./smoothed.js";

const MAIN_CHARTS = { category: showShares, "salient-points": showSalientPoints };
const FLAGS_ON_A_CARD = 2;
const cards = new Map();

export function makeQuestions(plan) {
  for (const question of plan.questions) cards.set(question, makeCard(question));
}

export function showQuestions(plan, data) {
  const shown = plan.questions.map((question) => [cards.get(question), answersTo(question, data)]);
  // Words come first, since they decide how much room a chart has.
  for (const [card, answers] of shown) {
    showHeadline(card, answers);
    const flags = answers.question.featured ? [] : flagsToTell(plan, answers.flags, data.comparison, data.cohort);
    fill(card.flags, flags.slice(0, FLAGS_ON_A_CARD).map((flag) => flagItem(plan, flag, false)));
  }
  for (const [card, answers] of shown) {
    if (answers.model && !statisticsOf(answers.question, "loss").length) showWeights(card, answers);
    else showMainChart(plan, card, answers);
    for (const detail of card.details) detail.show(detail, answers);
  }
}

function showMainChart(plan, card, answers) {
  const remarks = (MAIN_CHARTS[answers.question.kind] ?? showCompared)(card, answers) ?? [];
  card.note.textContent = [...viewRemarks(plan, answers), ...smoothingRemarks(plan, answers), ...handOverRemarks(answers), ...remarks].filter(Boolean).join(" ");
}

/** The parts of any chart. Those of the leading question have ids. */
function makePanel(question, id, ariaLabel) {
  const panel = { chart: Object.assign(el(`div.chart.${id}`), { ariaLabel }), legend: el("ul.legend"), note: el("p.quiet") };
  if (question.featured) [panel.chart.id, panel.legend.id, panel.note.id] = [id, `${id}-legend`, `${id}-note`];
  return panel;
}

function makeCard(question) {
  const card = { ...makePanel(question, "means", `${question.title} over time`), headline: el("div.headline"), flags: el("ul.flags") };
  card.details = detailsOf(question).map(({ id, title, subject, show }) => {
    const panel = { ...makePanel(question, id, `${question.title}: ${title}`), subject: el("small", subject), show };
    const heading = el(question.featured ? "h2" : "h3", title, " ", panel.subject);
    return { ...panel, node: el(question.featured ? "section.card" : `div.detail.of-${id}`, heading, panel.chart, panel.legend, panel.note) };
  });
  const details = card.details.map((detail) => detail.node);
  const section = el(`section.card.question.${question.kind}`, card.headline, card.flags, card.chart);
  section.dataset.question = question.name;
  if (question.featured) {
    card.headline.id = "headline";
    section.append(el("div.legends", card.legend, byId("states").content), card.note);
    byId("top").prepend(section);
    byId("details").append(...details);
    byId("details-title").textContent = `More on ${question.title[0].toLowerCase()}${question.title.slice(1)}`;
  } else {
    section.append(card.legend, card.note, el("div.details", ...details));
    section.classList.toggle("wide", details.length > 2);
    byId("questions").append(section);
  }
  return card;
}
