// How a number is spread over wearers: the latest histogram, and its bins and quantiles over time.

import { flagsOn } from "./changes.js";
import { spanText } from "./clock.js";
import { el, fill, legendItem } from "./dom.js";
import { SHARE, absenceText, hasValue, kindOf } from "./figures.js";
import { colour, faded } from "./palette.js";
import { draw } from "./plot.js";
import { valueLine } from "./readout.js";
import { latest, overTime, statisticsOf } from "./series.js";
import { column, drawTimeline } from "./timeline.js";

const MEDIAN = 0.5;
const SHADES = 32;
const middle = ({ between: [low, high] }) => (low + high) / 2;
const stop = (x, line) => ({ x, describe: () => [el("ul", line())] });
const quantileStop = (one) => stop(one.value, () => valueLine(colour("ink"), one.label, one, kindOf(one)));

/** The latest histogram, with its quantiles on a strip below it. Without a histogram they fill the chart. */
export function showDistribution(panel, answers) {
  const { question } = answers;
  const read = (measure) => statisticsOf(question, measure).map((one) => ({ ...one, ...latest(answers, one.name), label: question.labels[one.name] }));
  const [bins, quantiles] = [read("bin"), read("quantile")];
  const any = bins[0] ?? quantiles[0];
  const { unit } = question.signals[0];
  panel.subject.textContent = hasValue(any) ? `${bins.length ? "" : "share below, by "}${unit}, ${spanText(any.start, any.end)}` : absenceText(any);
  const known = quantiles.filter(hasValue);
  panel.legend.className = "quantiles";
  fill(panel.legend, known.map((one) => el("li", `${one.label} `, el("b", kindOf(one).text(one.value)))));
  if (!bins.length) return drawLadder(panel.chart, answers.cohort, known, any.limits);

  const range = [bins[0].between[0], bins.at(-1).between[1]];
  const ink = colour("series-0");
  const histogram = {
    type: "bar",
    meta: { role: "histogram", cohort: answers.cohort },
    x: bins.map(middle),
    y: bins.map((bin) => bin.value),
    width: bins.map(({ between: [low, high] }) => 0.92 * (high - low)),
    marker: { color: faded(ink, any.state === "final" ? 0.9 : 0.65), line: { width: 0 }, cornerradius: 3 },
    error_y: {
      array: bins.map((bin) => bin.high - bin.value),
      arrayminus: bins.map((bin) => bin.value - bin.low),
      color: colour("ink"),
      thickness: 1.2,
      width: 0,
    },
  };
  const strip = {
    type: "scatter",
    mode: "lines+markers",
    meta: { role: "quantiles", cohort: answers.cohort },
    yaxis: "y2",
    x: known.map((one) => one.value),
    y: known.map(() => 0),
    line: { color: colour("quiet"), width: 1 },
    marker: { color: colour("ink"), size: known.map((one) => (one.level === MEDIAN ? 9 : 5)), opacity: 1, line: { width: 0 } },
  };
  draw(panel.chart, {
    traces: [histogram, strip],
    xaxis: { range, nticks: 8, zeroline: range[0] < 0, anchor: "y2" },
    yaxis: { tickformat: SHARE.tickformat, rangemode: "tozero", domain: [0.1, 1], visible: bins.some(hasValue) },
    layout: { yaxis2: { domain: [0, 0.09], range: [-1, 1], visible: false, fixedrange: true } },
    stops: [
      ...bins.map((bin) => stop(middle(bin), () => valueLine(ink, `${bin.label} ${unit}`, bin, SHARE))),
      ...known.map(quantileStop),
    ].sort((a, b) => a.x - b.x),
  });
}

/** Each quantile and its interval, at the height of the share of wearers below it. */
function drawLadder(chart, cohort, quantiles, limits) {
  const ink = colour("series-0");
  const [low, high] = quantiles.length ? [Math.min(...column(quantiles, "low")), Math.max(...column(quantiles, "high"))] : limits;
  const room = Math.max(0.08 * (high - low), (limits[1] - limits[0]) / 50);
  const ladder = {
    type: "scatter",
    mode: "lines+markers",
    meta: { role: "quantiles", cohort },
    x: column(quantiles, "value"),
    y: column(quantiles, "level"),
    line: { color: faded(ink, 0.5), width: 1.5 },
    marker: { color: ink, size: quantiles.map((one) => (one.level === MEDIAN ? 10 : 7)), opacity: 1, line: { width: 0 } },
    error_x: { array: quantiles.map((one) => one.high - one.value), arrayminus: quantiles.map((one) => one.value - one.low), color: ink, thickness: 1.5, width: 3 },
  };
  draw(chart, {
    traces: [ladder],
    xaxis: { range: [low - room, high + room], nticks: 8, zeroline: low < 0 },
    yaxis: { range: [0, 1.02], dtick: 0.25, tickformat: SHARE.tickformat, visible: quantiles.length > 0 },
    stops: quantiles.map(quantileStop),
  });
}

export function showBins(panel, answers) {
  const { cohort, question } = answers;
  const bins = statisticsOf(question, "bin");
  const ink = colour("series-0");
  const lines = bins.map(({ name }) => ({ label: question.labels[name], colour: ink, points: overTime(answers, name) }));
  const tiles = lines.flatMap(({ points }, index) => points.filter(hasValue).map((point) => ({ ...point, between: bins[index].between })));
  const most = tiles.reduce((high, tile) => Math.max(high, tile.value), 0.01);
  // One outline for all tiles of a shade. Plotly's heat map is an inline image, which the page's policy refuses.
  const traces = [...Map.groupBy(tiles, (tile) => Math.round((SHADES * tile.value) / most))].map(([shade, same]) => ({
    type: "scatter",
    mode: "none",
    fill: "toself",
    fillcolor: faded(ink, shade / SHADES),
    meta: { role: "bins", cohort },
    x: same.flatMap(({ x, width }) => [x - width / 2, x + width / 2, x + width / 2, x - width / 2, null]),
    y: same.flatMap(({ between: [low, high] }) => [low, low, high, high, null]),
  }));
  const range = [bins[0].between[0], bins.at(-1).between[1]];
  fill(panel.legend, [0.25, 0.5, 1].map((part) => legendItem(faded(ink, part), SHARE.text(part * most))));
  drawTimeline(panel.chart, answers, {
    lines: lines.toReversed(),
    kind: SHARE,
    traces,
    flags: flagsOn(answers, column(bins, "name")),
    yaxis: { range, tickformat: ",~f", showgrid: false, zeroline: range[0] < 0 },
  });
}

export function showQuantiles(panel, answers) {
  const { cohort, question } = answers;
  const quantiles = statisticsOf(question, "quantile").toReversed();
  const lines = quantiles.map(({ name, level }) => ({
    cohort,
    statistic: name,
    label: question.labels[name],
    colour: colour(level === MEDIAN ? "ink" : level > MEDIAN ? "series-2" : "series-0"),
    points: overTime(answers, name),
    width: level === MEDIAN ? 2 : 1.2,
    shade: 0.1,
  }));
  fill(panel.legend, lines.toReversed().map((line) => legendItem(line.colour, line.label)));
  const flags = flagsOn(answers, column(quantiles, "name"));
  drawTimeline(panel.chart, answers, { lines, flags, kind: kindOf(quantiles[0]), yaxis: { zeroline: true } });
}
