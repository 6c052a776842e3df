// A card for each question apart from the featured one. Each kind draws its own.

import { perText, spanText } from "./clock.js";
import { byId, el } from "./dom.js";
import { COUNT } from "./figures.js";
import { showCategory } from "./question-category.js";
import { showRegression } from "./question-regression.js";
import { showSalientPoints } from "./question-salient-points.js";
import { showYesNo } from "./question-yes-no.js";
import { released } from "./series.js";
import { choice } from "./state.js";

const KINDS = {
  category: showCategory,
  regression: showRegression,
  "salient-points": showSalientPoints,
  "yes-no": showYesNo,
};
const cards = new Map();

export function showQuestions(plan, data) {
  const questions = plan.questions.filter((question) => !question.featured);
  // All cards are placed first, since a chart takes the width that its card has when it is drawn.
  for (const question of questions) if (!cards.has(question)) cards.set(question, makeCard(question));
  for (const question of questions) {
    const card = cards.get(question);
    const find = (measure, label = null) => question.statistic_records.find((one) => one.measure === measure && one.label === label);
    const read = (statistic) => released(data.questions, data.cohort, statistic.name);
    const reports = read(find("reports")).at(-1);
    const span = question.span_seconds === plan.period_seconds ? "period" : "window";
    const { view, step_seconds: step } = data.question_views[question.name];
    const when = view === "window" ? `They are released once a ${span} has ended.` : "This view pools them once all of its length is released.";
    const unpooled = span === "period" && view === "window" && !["", "window"].includes(choice("view"));
    card.body.hidden = !reports;
    card.note.textContent = reports
      ? `${spanText(reports.start, reports.end)} · about ${COUNT.text(Math.max(reports.value, 0))} reports · ${reports.state}${unpooled ? whyUnpooled(question) : ""}`
      : `No answers in this span yet. ${when}`;
    if (reports) KINDS[question.kind]?.({ card, question, find, read, data, step, byPeriod: span === "period" });
  }
}

function whyUnpooled({ span_seconds: seconds, statistic_records: statistics }) {
  const why = statistics.some((one) => one.part) ? "no view pools it" : "only a longer view pools it";
  return ` · answered per ${perText(seconds)}, and ${why}`;
}

function makeCard(question) {
  const card = {
    subject: el("small"),
    figures: el("div.headline"),
    chart: Object.assign(el("div.chart"), { ariaLabel: `The question ${question.name}` }),
    legend: el("ul.legend"),
    note: el("p.quiet"),
  };
  card.body = el("div.answer", card.figures, card.chart, card.legend);
  const section = el(`section.card.${question.kind}`, el("h2", question.name, " ", card.subject), card.body, card.note);
  byId("questions").append(section);
  return card;
}
