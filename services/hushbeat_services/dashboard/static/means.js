// The main panel: headline figures, and the featured question's mean by cohort.

import { perText, secondsOf, spanText } from "./clock.js";
import { byId, el, fill, legendItem } from "./dom.js";
import { COUNT, SHARE, figure, tenths, whole } from "./figures.js";
import { MAX_COLOURED_COHORTS, cohortColour, colour, faded } from "./palette.js";
import { FLEET, cohortLabel, featured, latest, overTime, statisticsOf } from "./series.js";
import { choice } from "./state.js";
import { column, columnsTrace, drawTimeline, lineTraces } from "./timeline.js";

export function showHeadline(plan, data) {
  const { title: signal, unit } = featured(plan).signals[0];
  const [count] = statisticsOf(plan, "reports");
  const reports = latest(data, count.name);
  const when = reports && spanText(reports.start, reports.end) + (reports.state === "provisional" ? " · provisional" : "");
  const figures = [
    [statisticsOf(plan, "mean")[0], `Mean ${signal}`, tenths(unit)],
    [statisticsOf(plan, "quantile").find(({ level }) => level === 0.5), "Median", whole(unit)],
    [statisticsOf(plan, "coverage")[0], "Devices worn", SHARE],
    [count, "Reports", COUNT],
  ]
    .filter(([statistic]) => statistic)
    .map(([statistic, title, kind], index) => {
      const belowZero = statistic === count && reports?.low < 0 && "Noise can take a small count below zero.";
      return figure(title, latest(data, statistic.name), kind, [!index && when, belowZero].filter(Boolean).join(" · "));
    });
  figures[0].classList.add("lead");
  figures[0].firstChild.append(" ", el("small", el("bdi", cohortLabel(data.cohort))));
  fill(byId("headline"), figures);
}

export function showMeans(plan, data) {
  const [mean] = statisticsOf(plan, "mean");
  const [chart, note] = [byId("means"), byId("means-note")];
  chart.hidden = !mean;
  if (!mean) {
    note.textContent = `This plan releases no mean ${featured(plan).signals[0].title}.`;
    return;
  }
  const few = plan.cohorts.length <= MAX_COLOURED_COHORTS;
  const line = (cohort, style) => ({
    cohort,
    statistic: mean.name,
    label: cohortLabel(cohort),
    colour: cohortColour(plan, cohort, data.cohort),
    points: overTime(data, mean.name, cohort),
    ...style,
  });
  // A plan's only cohort is the fleet over again.
  const others = plan.cohorts.length === 1 ? [] : data.cohort ? [FLEET] : few ? plan.cohorts : [];
  const chosen = line(data.cohort);
  // Left alone on the chart, the fleet's line is what gets read, so it then needs its interval.
  const beside = isAllSuppressed(chosen) ? {} : { band: false, width: 1 };
  const lines = [chosen, ...others.map((cohort) => line(cohort, cohort ? {} : beside))];
  const sent = new Set(column(data.series, "cohort"));
  const rest = few ? [] : plan.cohorts.filter((cohort) => cohort !== data.cohort && sent.has(cohort));
  const backdrop = rest.map((cohort) => line(cohort, { band: false, width: 1, colour: faded(colour("quiet"), 0.35) }));
  const truths = choice("truth") && data.truth ? lines.map((one) => truthOf(one, data)) : [];
  const flags = data.changes.flags.filter((flag) => !data.cohort || flag.cohort === data.cohort);
  const flagged = flags.map((flag) => [secondsOf(flag.start), secondsOf(flag.end)]);

  fill(byId("means-legend"), [
    ...lines.map((one) => legendItem(one.colour, one.label)),
    backdrop.length && legendItem(backdrop[0].colour, "Other cohorts"),
    truths.length && legendItem(colour("ink"), "The simulation’s truth, which no real fleet has", "truth"),
    flags.length && legendItem(faded(colour("flag"), 0.45), "Flagged change"),
  ]);
  note.textContent = remark(plan, data, lines);
  drawTimeline(chart, data, {
    lines: [...lines, ...truths],
    kind: tenths(mean.unit),
    traces: [
      // The trace is faded as a whole, so that flags that overlap do not darken each other.
      { ...columnsTrace("flags", flagged, { color: colour("flag") }), opacity: 0.13 },
      ...[...backdrop, ...lines.toReversed()].flatMap(lineTraces),
      ...lines.slice(1).map(suppressedMarks),
      ...truths.map(truthTrace),
    ],
  });
}

function isAllSuppressed({ points }) {
  const released = points.filter((point) => point.state !== "missing");
  return released.length > 0 && released.every((point) => point.state === "suppressed");
}

function truthOf(line, data) {
  const values = data.truth[line.cohort] ?? [];
  return { ...line, label: `${line.label}, truth`, points: line.points.map(({ x }, index) => ({ x, value: values[index] })) };
}

function truthTrace({ cohort, points, colour: ink }) {
  const marker = { symbol: "circle-open", size: 5, color: ink, line: { width: 1.2 } };
  return { type: "scatter", mode: "markers", meta: { role: "truth", cohort }, x: column(points, "x"), y: column(points, "value"), marker };
}

/** A row of dots at the foot of the chart, where one of the further cohorts is suppressed. */
function suppressedMarks({ cohort, points, colour: ink }, row) {
  const x = column(points.filter((point) => point.state === "suppressed"), "x");
  const y = x.map(() => 0.02 + 0.022 * row);
  return { type: "scatter", mode: "markers", meta: { role: "suppressed", cohort }, yaxis: "y2", x, y, marker: { size: 3.5, color: ink } };
}

function remark(plan, data, lines) {
  const remarks = [];
  const each = `one point per ${perText(data.step_seconds)}`;
  if (!lines[0].points.some((point) => point.state !== "missing")) remarks.push("No release fits this view and span.");
  if (data.cohort && lines.length > 1 && isAllSuppressed(lines[0])) remarks.push("This cohort is suppressed throughout: any line here is the whole fleet’s.");
  if (data.view !== (choice("view") || "window")) {
    remarks.push(`This range is drawn in blocks, ${each}. A shorter one shows the chosen view.`);
  } else if (data.view.startsWith("every:")) {
    const partial = data.partial_blocks.map(([start, end]) => spanText(start, end));
    if (partial.length) remarks.push(`A partial block gets no point: ${partial.join(" and ")} ${partial.length > 1 ? "are" : "is"} only partly released.`);
    if (lines[0].points.some((point) => point.width < data.step_seconds)) remarks.push("A point covers its whole block, even where the span shows only part of it.");
  } else if (data.step_seconds > plan.window_seconds) {
    remarks.push(`This view is thinned to ${each}. A shorter range shows them all.`);
  }
  if (lines.some((line) => line.points.some((point) => point.state === "suppressed"))) {
    remarks.push("Dots mark suppressed windows: earlier windows or the plan forecast too few readings to rise above the noise, or far fewer came than forecast. A longer view may show them.");
  }
  return remarks.join(" ");
}
