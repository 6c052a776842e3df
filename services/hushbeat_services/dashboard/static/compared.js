// A question's headline statistic over time, with a line for each cohort that is compared.

import { flagsOn } from "./changes.js";
import { fill, legendItem } from "./dom.js";
import { SHARE, hasValue, kindOf } from "./figures.js";
import { cohortLabel, dimensionLabel } from "./groups.js";
import { handOversIn } from "./hand-overs.js";
import { SERIES_COLOURS, cohortColour, colour, faded } from "./palette.js";
import { headlineOf, overTime } from "./series.js";
import { curveLegend, withCurve } from "./smoothed.js";
import { choice } from "./state.js";
import { column, drawTimeline, lineTraces } from "./timeline.js";

// A line whose interval is this many times the chosen one's is faint, or its noise would draw the eye.
const ROUGH = 6;
const FAINT = { faint: true, width: 1, shade: 0.06 };

/** Returns remarks on what was drawn. */
export function showCompared(panel, answers) {
  const { comparison, question } = answers;
  const statistic = headlineOf(answers);
  const plain = (cohort, style) => ({
    cohort,
    statistic: statistic.name,
    label: cohortLabel(cohort),
    colour: cohortColour(comparison, cohort),
    points: overTime(answers, statistic.name, cohort),
    ...style,
  });
  const line = (cohort, style) => withCurve(answers, plain(cohort, style));
  const chosen = line(answers.cohort, { width: 2.5 });
  const others = comparison.lines.filter((cohort) => cohort !== answers.cohort);
  const lines = [chosen, ...others.map((cohort) => line(cohort, { width: 1.5, shade: others.length > 3 ? 0.05 : 0.12 }))];
  const rough = ROUGH * intervalWidth(chosen);
  for (const one of lines.slice(1)) if (intervalWidth(one) > rough) Object.assign(one, FAINT);
  // Left alone on the chart, the line of the whole is what gets read, so it then needs its interval.
  const alone = isAllSuppressed(chosen);
  if (comparison.whole !== answers.cohort) lines.push(line(comparison.whole, alone ? {} : { band: false, width: 1 }));
  const grey = faded(colour("quiet"), 0.35);
  const backdrop = question.featured ? comparison.backdrop.map((cohort) => plain(cohort, { band: false, width: 1, colour: grey })) : [];
  const truths = choice("truth") && answers.truth ? lines.map((one) => truthOf(one, answers)) : [];
  const flags = flagsOn(answers, [statistic.name]);
  const kind = kindOf(statistic);
  const signed = question.change_from_baseline && statistic.measure === "mean";

  fill(panel.legend, [
    ...lines.map((one) => legendItem(one.colour, one.label)),
    ...curveLegend(lines),
    backdrop.length && legendItem(grey, "Other cohorts"),
    truths.length && legendItem(colour("ink"), "The simulation’s truth, which no real fleet has", "truth"),
    handOversIn(answers).length && legendItem(colour("quiet"), "Change of plan", "hand-over"),
    flags.length && legendItem(faded(colour("flag"), 0.45), "Flagged change"),
  ]);
  const reach = [...endsOf(chosen), ...[...lines.slice(1), ...backdrop, ...truths].flatMap((one) => endsOf(one, rough))];
  const range = rangeOf(reach, kind === SHARE || signed || ["slope", "loss"].includes(statistic.measure), statistic);
  drawTimeline(panel.chart, answers, {
    lines: [...lines, ...truths],
    kind,
    flags,
    strips: lines.slice(1),
    yaxis: { range, zeroline: kind !== SHARE },
    traces: [...[...backdrop, ...lines.toReversed()].flatMap(lineTraces), ...truths.map(truthTrace)],
  });
  const isCut = (one) => range && endsOf(one).some(([least, most]) => least < range[0] || most > range[1]);
  const cut = lines.slice(1).filter((one) => one.points.some(({ low, high }) => high - low > rough) && isCut(one));
  const drawn = comparison.lines.length + backdrop.length;
  const whole = comparison.whole ? `that of ${cohortLabel(comparison.whole)}` : "the whole fleet’s";
  return [
    answers.cohort !== comparison.whole && alone && !chosen.curve && `This cohort is suppressed throughout: ${others.length ? "the lines here are others’" : `any line here is ${whole}`}.`,
    question.featured && drawn < comparison.count && comparison.count > SERIES_COLOURS && boundText(comparison, drawn),
    cut.length > 0 && `Too uncertain to fit on the axis: ${column(cut, "label").join(", ")}. Choose a cohort to see all of it.`,
    lines.some((one) => one.points.some((point) => point.state === "suppressed")) &&
      `Dotted areas mark suppressed windows: ${question.featured ? "earlier windows or the plan forecast too few readings to rise above the noise, or far fewer came than forecast" : "the noise would drown them"}. A longer view may show them.`,
  ];
}

function boundText({ by, count }, drawn) {
  const total = count.toLocaleString();
  if (!by) return `${total} cohorts are too many for one chart. Choose one to draw it.`;
  return `Drawn: ${drawn} of the ${total} values of ${dimensionLabel(by)}, the largest and any that you choose.`;
}

function intervalWidth({ points }) {
  const widths = points.filter(hasValue).map(({ low, high }) => high - low).sort((a, b) => a - b);
  return widths[widths.length >> 1];
}

/**
 * For each point, how far down and up the axis must go. It need only touch an interval that is wider
 * than `rough`: noise then flattens no other line, and a real difference still shows.
 */
function endsOf({ points, curve, band = true }, rough = Infinity) {
  const ends = (own, banded) =>
    own.filter(hasValue).map(({ value, low, high }) => (high - low > rough ? [high, low] : banded ? [low ?? value, high ?? value] : [value, value]));
  return [...ends(points, band && !curve), ...ends(curve ?? [], band)];
}

/** Never so narrow that noise looks like news. */
function rangeOf(ends, withZero, { measure, unit, limits }) {
  if (!ends.length) return undefined;
  const [low, high] = ends.reduce((a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])], withZero ? [0, 0] : ends[0]);
  const least = limits ? (limits[1] - limits[0]) / 50 : 0;
  const room = Math.max(0.07 * (high - low), (least - (high - low)) / 2) || 0.01;
  return [unit && measure !== "loss" ? low - room : 0, high + room];
}

function isAllSuppressed({ points }) {
  const released = points.filter((point) => hasValue(point) || point.state === "suppressed");
  return released.length > 0 && released.every((point) => point.state === "suppressed");
}

function truthOf(line, answers) {
  const values = answers.truth[line.cohort] ?? [];
  return { ...line, label: `${line.label}, truth`, curve: undefined, points: line.points.map(({ x }, index) => ({ x, value: values[index] })) };
}

function truthTrace({ cohort, points, colour: ink }) {
  const marker = { symbol: "circle-open", size: 5, color: ink, line: { width: 1.2 } };
  return { type: "scatter", mode: "markers", meta: { role: "truth", cohort }, x: column(points, "x"), y: column(points, "value"), marker };
}
