// A category question: its shares over time, and each one's latest value.

import { flagsOn } from "./changes.js";
import { el, fill, legendItem } from "./dom.js";
import { SHARE, absenceText, hasValue, intervalText } from "./figures.js";
import { SERIES_COLOURS, colour, faded } from "./palette.js";
import { latest, overTime, statisticsOf } from "./series.js";
import { curveLegend, withCurve } from "./smoothed.js";
import { drawTimeline, lineTraces } from "./timeline.js";

const MAX_BARS = 100;

/** In the plan's order. The largest have a colour each. */
function sharesOf(answers) {
  const { question } = answers;
  const shares = statisticsOf(question, "share").map(({ name }) => ({ ...latest(answers, name), name, label: question.labels[name] }));
  const largest = new Set(shares.toSorted(largerFirst).slice(0, SERIES_COLOURS));
  shares.filter((share) => largest.has(share)).forEach((share, index) => (share.ink = colour(`series-${index}`)));
  return shares;
}

const largerFirst = (a, b) => (b.value ?? -1) - (a.value ?? -1);

export function showShares(panel, answers) {
  const { cohort } = answers;
  const shares = sharesOf(answers);
  const sent = new Set(answers.series.map((one) => one.statistic));
  const line = ({ name, label, ink }) => withCurve(answers, { cohort, statistic: name, label, colour: ink, points: overTime(answers, name), shade: 0.12 });
  const lines = shares.filter((share) => share.ink).map(line);
  const grey = faded(colour("quiet"), 0.45);
  const rest = shares.filter((share) => !share.ink && sent.has(share.name)).map((share) => ({ ...line(share), colour: grey, width: 1 }));
  const flags = flagsOn(answers, shares.map((share) => share.name));
  fill(panel.legend, [...lines.map((one) => legendItem(one.colour, one.label)), rest.length && legendItem(grey, rest.length > 1 ? "Others" : rest[0].label), ...curveLegend(lines)]);
  const traces = [...rest, ...lines].flatMap(lineTraces);
  drawTimeline(panel.chart, answers, { lines: [...lines, ...rest], traces, flags, kind: SHARE, yaxis: { rangemode: "tozero" } });
  return shares.some(hasValue) && lines.length + rest.length < shares.length ? [`The ${lines.length} largest of ${shares.length.toLocaleString()} shares are drawn.`] : [];
}

export function showLatestShares(panel, answers) {
  const shares = sharesOf(answers);
  const most = Math.max(0.01, ...shares.map((share) => share.high ?? 0));
  if (!answers.question.settings.edges.length) shares.sort(largerFirst);
  panel.chart.hidden = true;
  panel.legend.className = "shares";
  fill(panel.legend, shares.slice(0, MAX_BARS).map((share) => row(share, most)));
  panel.note.textContent = shares.length > MAX_BARS ? `The ${MAX_BARS} largest are listed. The download has all.` : "";
}

function row(share, most) {
  const name = el("bdi", share.label);
  if (!hasValue(share)) return el("li", name, el("span"), el("span"), el("small.quiet", absenceText(share)));
  const percent = (value) => `${(100 * Math.max(value, 0)) / most}%`;
  const [bar, whisker] = [el("i.bar"), el("i.whisker")];
  Object.assign(bar.style, { width: percent(share.value), background: share.ink ?? faded(colour("quiet"), 0.45) });
  Object.assign(whisker.style, { left: percent(share.low), width: percent(share.high - Math.max(share.low, 0)) });
  const interval = el("small.quiet", intervalText(share, SHARE));
  return el("li", name, el("span.track", bar, whisker), el("b", SHARE.text(share.value)), interval);
}
