// The latest histogram, with its quantiles on a strip below it.

import { spanText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { SHARE, absenceText, hasValue, whole } from "./figures.js";
import { colour, faded } from "./palette.js";
import { draw } from "./plot.js";
import { valueLine } from "./readout.js";
import { featured, latest, statisticsOf } from "./series.js";

const MEDIAN = 0.5;
const binsOf = (plan) => statisticsOf(plan, "bin");
const quantilesOf = (plan) => statisticsOf(plan, "quantile");
export const hasDistribution = (plan) => binsOf(plan).length + quantilesOf(plan).length > 0;

export function showDistribution(plan, data) {
  if (!hasDistribution(plan)) return;
  const read = (statistics) => statistics.map((one) => ({ ...one, ...latest(data, one.name) }));
  const [bins, quantiles] = [read(binsOf(plan)), read(quantilesOf(plan))];
  const any = bins[0] ?? quantiles[0];
  const { unit } = featured(plan).signals[0];
  const kind = whole(unit);
  const range = bins.length ? [bins[0].between[0], bins.at(-1).between[1]] : any.limits;
  byId("distribution-when").textContent = hasValue(any) ? `${unit}, ${spanText(any.start, any.end)}` : absenceText(any);
  const level = (one) => (one.level === MEDIAN ? "median" : `p${Number((100 * one.level).toPrecision(6))}`);
  const known = quantiles.filter(hasValue);
  fill(byId("quantiles"), known.map((one) => el("li", `${level(one)} `, el("b", kind.text(one.value)))));

  const ink = colour("series-0");
  const middle = ({ between: [low, high] }) => (low + high) / 2;
  const histogram = {
    type: "bar",
    meta: { role: "histogram", cohort: data.cohort },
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
    meta: { role: "quantiles", cohort: data.cohort },
    yaxis: "y2",
    x: known.map((one) => one.value),
    y: known.map(() => 0),
    line: { color: colour("quiet"), width: 1 },
    marker: { color: colour("ink"), size: known.map((one) => (one.level === MEDIAN ? 9 : 5)), opacity: 1, line: { width: 0 } },
  };
  const stop = (x, line) => ({ x, describe: () => [el("ul", line())] });
  draw(byId("distribution"), {
    traces: [histogram, strip],
    xaxis: { range, nticks: 8, anchor: "y2" },
    yaxis: { tickformat: SHARE.tickformat, rangemode: "tozero", domain: [0.1, 1], visible: bins.some(hasValue) },
    layout: { yaxis2: { domain: [0, 0.09], range: [-1, 1], visible: false, fixedrange: true } },
    stops: [
      ...bins.map((bin) => stop(middle(bin), () => valueLine(ink, `${bin.between.join("–")} ${unit}`, bin, SHARE))),
      ...known.map((one) => stop(one.value, () => valueLine(colour("ink"), level(one), one, kind))),
    ].sort((a, b) => a.x - b.x),
  });
}
