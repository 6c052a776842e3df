// A question's latest figures, and remarks on how its chart follows the chosen view.

import { perText, spanText } from "./clock.js";
import { el, fill } from "./dom.js";
import { COUNT, figure, hasValue, kindOf } from "./figures.js";
import { cohortLabel } from "./groups.js";
import { headlineOf, latest, statisticsOf } from "./series.js";
import { choice } from "./state.js";

export function showHeadline(panel, answers) {
  const { question } = answers;
  const [headline, [count]] = [headlineOf(answers), statisticsOf(question, "reports")];
  const reports = latest(answers, count.name);
  const when = reports && spanText(reports.start, reports.end) + (reports.state === "provisional" ? " · provisional" : "");
  const median = statisticsOf(question, "quantile").filter(({ level }) => level === 0.5);
  const further = [...median, ...["sd", "intercept", "coverage"].flatMap((measure) => statisticsOf(question, measure)), count];
  const figures = [headline, ...(question.featured ? further.filter((one) => one !== headline) : [])].map((statistic, index) => {
    const belowZero = statistic === count && reports?.low < 0 && "Noise can take a small count below zero.";
    const many = !question.featured && hasValue(reports) && `about ${COUNT.text(Math.max(reports.value, 0))} reports`;
    const remark = [!index && when, many, belowZero].filter(Boolean).join(" · ");
    return figure(question.labels[statistic.name], latest(answers, statistic.name), kindOf(statistic), remark);
  });
  const [lead] = figures;
  lead.classList.add(question.featured ? "lead" : "first");
  const tag = question.name && el("code", question.name);
  fill(lead.firstChild, [el("bdi", question.title), new Text(" "), el("small", el("bdi", cohortLabel(answers.cohort))), tag]);
  lead.firstChild.after(el("p.quiet", question.subject));
  const number = lead.querySelector(".number:not(.none)");
  if (question.kind === "category") number?.append(el("small", el("bdi", question.labels[headline.name])));
  const risen = latest(answers, headline.name)?.value > 0 && /[1-9]/.test(number.firstChild.data);
  if (question.change_from_baseline && headline.measure === "mean" && risen) number.prepend("+");
  if (headline === count) lead.querySelectorAll(".number, .interval").forEach((node) => node.remove());
  fill(panel.headline, figures);
}

export function viewRemarks(plan, answers) {
  const { question, view, step_seconds: step, ends, since, until } = answers;
  const [asked, each] = [choice("view") || "window", `one point per ${perText(step)}`];
  const span = question.span_seconds === plan.period_seconds ? "period" : "window";
  const own = new Set(question.statistics);
  if (!answers.series.some((one) => own.has(one.statistic)) && !answers.partial_blocks.length) {
    const when = view === "window" ? `They are released once a ${span} has ended.` : "This view pools them once all of its length is released.";
    return [`No answers in this span yet. ${when}`];
  }
  if (view === "window" && asked !== "window") {
    const why = question.statistic_records.some((one) => one.part) ? "no view pools it" : "only a longer view pools it";
    return [`Answered per ${perText(question.span_seconds)}, and ${why}.`];
  }
  if (answers.model && asked === "window" && view !== asked) {
    const [kind, length] = view.split(":");
    const pooled = { trailing: `the rounds of the ${length} up to it`, every: `a block of ${length}`, "to-date": "all the rounds so far" }[kind];
    return [`One round’s loss is too noisy to draw, so each point pools ${pooled}.`];
  }
  // The other cards share the leading chart's view, so it alone explains that.
  if (!question.featured) return [];
  if (view !== asked) return [`This range is drawn in blocks, ${each}. A shorter one shows the chosen view.`];
  if (!view.startsWith("every:")) return [step > question.span_seconds && `This view is thinned to ${each}. A shorter range shows them all.`];
  const partial = answers.partial_blocks.map(([start, end]) => spanText(start, end));
  return [
    partial.length && `A partial block gets no point: ${partial.join(" and ")} ${partial.length > 1 ? "are" : "is"} only partly released.`,
    (ends[0] - step < since || ends.at(-1) > until) && "A point covers its whole block, even where the span shows only part of it.",
  ];
}
