// A regression question: the latest line of a signal against an attribute.

import { el, fill } from "./dom.js";
import { figure, hasValue, precise, tenths } from "./figures.js";
import { colour } from "./palette.js";
import { draw } from "./plot.js";
import { valueLine } from "./readout.js";

const STOPS = 8;

export function showRegression({ card, question, find, read }) {
  const { attribute, attribute_range: range } = question.settings;
  const [slope, intercept] = [read(find("slope")).at(-1), read(find("intercept")).at(-1)];
  const kind = tenths(find("intercept").unit);
  card.subject.textContent = `${question.signals[0].title} against ${attribute}`;
  fill(card.figures, [
    figure("Slope", slope, precise(find("slope").unit)),
    figure(`Intercept, at ${attribute} 0`, intercept, kind),
  ]);
  card.chart.hidden = !hasValue(slope);
  if (card.chart.hidden) return;

  const ink = colour("series-0");
  const x = Array.from({ length: STOPS + 1 }, (_, index) => range[0] + ((range[1] - range[0]) * index) / STOPS);
  const y = x.map((at) => intercept.value + slope.value * at);
  // The axis leaves room for the slope's whole interval, so that a doubtful slope looks slight.
  const room = Math.max(2, (slope.high - slope.low) * (range[1] - range[0]));
  const dash = slope.state === "final" ? "solid" : "4px,2px";
  const place = (at) => `${attribute} ${precise("").text(at)}`;
  draw(card.chart, {
    traces: [{ type: "scatter", mode: "lines", meta: { role: "regression" }, x, y, line: { color: ink, width: 2, dash } }],
    xaxis: { range, nticks: 8 },
    yaxis: { range: [Math.min(...y) - room, Math.max(...y) + room] },
    stops: x.map((at, index) => ({ x: at, describe: () => [el("ul", valueLine(ink, place(at), { value: y[index] }, kind))] })),
  });
}
