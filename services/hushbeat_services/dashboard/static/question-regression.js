// A regression question: the latest line of a signal against an attribute.

import { el } from "./dom.js";
import { absenceText, hasValue, kindOf, precise } from "./figures.js";
import { colour } from "./palette.js";
import { draw } from "./plot.js";
import { valueLine } from "./readout.js";
import { latest, statisticsOf } from "./series.js";

const STOPS = 8;

export function showFit(panel, answers) {
  const { name: attribute, range } = answers.question.against;
  const records = ["slope", "intercept"].map((measure) => statisticsOf(answers.question, measure)[0]);
  const [slope, intercept] = records.map(({ name }) => latest(answers, name));
  const kind = kindOf(records[1]);
  panel.chart.hidden = !hasValue(slope) || !hasValue(intercept);
  panel.note.textContent = panel.chart.hidden ? absenceText(slope) : "";
  if (panel.chart.hidden) return;

  const ink = colour("series-0");
  const x = Array.from({ length: STOPS + 1 }, (_, index) => range[0] + ((range[1] - range[0]) * index) / STOPS);
  const y = x.map((at) => intercept.value + slope.value * at);
  // The axis leaves room for the slope's whole interval, so that a doubtful slope looks slight.
  const room = Math.max(Math.abs(y[0]) / 50, (slope.high - slope.low) * (range[1] - range[0]));
  const dash = slope.state === "final" ? "solid" : "4px,2px";
  const place = (at) => `${attribute} ${precise("").text(at)}`;
  draw(panel.chart, {
    traces: [{ type: "scatter", mode: "lines", meta: { role: "regression" }, x, y, line: { color: ink, width: 2, dash } }],
    xaxis: { range, nticks: 8 },
    yaxis: { range: [Math.min(...y) - room, Math.max(...y) + room] },
    stops: x.map((at, index) => ({ x: at, describe: () => [el("ul", valueLine(ink, place(at), { value: y[index] }, kind))] })),
  });
}
