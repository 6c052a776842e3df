// A model question: its newest weights, by the name of their feature.

import { timeText } from "./clock.js";
import { el, fill } from "./dom.js";
import { colour } from "./palette.js";

const FORMAT = new Intl.NumberFormat(undefined, { minimumFractionDigits: 3, maximumFractionDigits: 3, signDisplay: "exceptZero" });

export function showWeights(panel, { model, question }) {
  const weights = Object.entries(model.weights);
  const values = weights.map(([, value]) => value);
  const axis = [Math.min(0, ...values), Math.max(1e-9, ...values)];
  panel.chart.hidden = true;
  panel.legend.className = "shares weights";
  panel.legend.tabIndex = 0;
  fill(panel.legend, weights.map((weight) => row(weight, axis)));
  const which = model.round ? `The fleet’s model after round ${model.round.toLocaleString()}, which ended at ${timeText(model.end)}.` : "The initial model.";
  const lags = question.settings.features.map(({ signal }) => `${signal}_`);
  const example = weights.map(([name]) => name).find((name) => lags.some((lag) => name.startsWith(lag)));
  const naming = example ? ` ${example} is the step that starts ${example.split("_").at(-1)} before the window.` : "";
  panel.note.textContent = `${which} Features are scaled to lie between −1 and 1.${naming} Weights are noisy, and have no interval.`;
}

function row([name, value], [least, most]) {
  const percent = (length) => `${(100 * length) / (most - least)}%`;
  const [bar, zero] = [el("i.bar"), el("i.zero")];
  Object.assign(bar.style, { left: percent(Math.min(value, 0) - least), width: percent(Math.abs(value)), background: colour(value < 0 ? "series-2" : "series-0") });
  zero.style.left = percent(-least);
  return el("li", el("bdi", name), el("span.track", bar, zero), el("b", FORMAT.format(value).replace("-", "−")));
}
