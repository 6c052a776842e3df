// A category question: each candidate's latest share, largest first.

import { el, fill } from "./dom.js";
import { SHARE, absenceText, hasValue, intervalText } from "./figures.js";

export function showCategory({ card, question, read }) {
  const { attribute } = question.settings;
  const statistics = question.statistic_records.filter(({ measure }) => measure === "share");
  const shares = statistics.map((one) => ({ candidate: one.label, ...read(one).at(-1) }));
  const most = Math.max(0.01, ...shares.map((share) => share.high));
  shares.sort((a, b) => b.value - a.value);
  card.subject.textContent = `share of devices, by ${attribute}, with 95% intervals`;
  card.chart.hidden = true;
  card.legend.className = "shares";
  fill(card.legend, shares.map((share) => row(share, most)));
}

function row(share, most) {
  const name = el("bdi", share.candidate);
  if (!hasValue(share)) return el("li", name, el("span"), el("span"), el("small.quiet", absenceText(share)));
  const percent = (value) => `${(100 * Math.max(value, 0)) / most}%`;
  const [bar, whisker] = [el("i.bar"), el("i.whisker")];
  bar.style.width = percent(share.value);
  Object.assign(whisker.style, { left: percent(share.low), width: percent(share.high - Math.max(share.low, 0)) });
  const interval = el("small.quiet", intervalText(share, SHARE));
  return el("li", name, el("span.track", bar, whisker), el("b", SHARE.text(share.value)), interval);
}
