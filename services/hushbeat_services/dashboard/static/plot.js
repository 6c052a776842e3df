// Plotly in the page's style. It reads markup in labels, so it is never given a name from the
// plan to show: legends and readouts are the page's own elements.

import { el } from "./dom.js";
import { colour } from "./palette.js";
import { attachReadout } from "./readout.js";

const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };
const charts = new WeakMap();

export const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

/**
 * Draws into a `.chart` element. `stops` are where the readout can rest: each has an `x` and a
 * `describe()`. `onZoom` gets the ends of a dragged span, or nothing after a double click.
 */
export function draw(chart, drawing) {
  const { traces, xaxis, yaxis, stops, layout = {}, onZoom } = drawing;
  const fresh = !charts.has(chart);
  if (fresh) charts.set(chart, { plot: chart.appendChild(el("div.plot")), setStops: attachReadout(chart) });
  const { plot, setStops } = Object.assign(charts.get(chart), { drawing });
  const [low, high] = yaxis.range ?? [0, 1];
  const longTicks = yaxis.tickformat === ",~f" && (high - low < 0.01 || Math.max(high, -10 * low) >= 1e5);
  const margin = { l: (longTicks ? 4.4 : 3.1) * rem(), r: 1.1 * rem(), t: 0.4 * rem(), b: 1.6 * rem() };
  const axis = { type: "linear", zeroline: false, zerolinecolor: colour("quiet"), gridcolor: colour("line"), ticklabelstandoff: 6, fixedrange: true };
  // A finger on a chart scrolls the page.
  const zooms = Boolean(onZoom) && matchMedia("(pointer: fine)").matches;
  Plotly.react(
    plot,
    traces,
    {
      width: chart.clientWidth,
      height: chart.clientHeight,
      margin,
      font: { family: getComputedStyle(chart).fontFamily, size: 0.72 * rem(), color: colour("quiet") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: false,
      dragmode: zooms && "zoom",
      barmode: "overlay",
      bargap: 0,
      xaxis: { ...axis, showgrid: false, tickangle: 0, fixedrange: !zooms, ...xaxis, range: [...xaxis.range] },
      yaxis: { ...axis, nticks: Math.min(Math.max(Math.round(chart.clientHeight / (2 * rem())), 4), 9), ticklabeloverflow: "allow", ...yaxis },
      ...layout,
    },
    CONFIG,
  );
  if (fresh && onZoom) {
    plot.on("plotly_relayout", (change) => {
      if ("xaxis.range[0]" in change) onZoom(change["xaxis.range[0]"], change["xaxis.range[1]"]);
    });
    // Plotly counts one tap as two clicks: the touch, and the mouse events that follow it.
    let byMouse = false;
    chart.addEventListener("pointerdown", (event) => (byMouse = event.pointerType === "mouse"), true);
    plot.on("plotly_doubleclick", () => byMouse && onZoom());
  }
  const [from, to] = xaxis.range;
  const pixel = (x) => margin.l + ((x - from) / (to - from)) * (chart.clientWidth - margin.l - margin.r);
  setStops(stops.map((stop) => ({ ...stop, pixel: pixel(stop.x) })));
}

/** Legends and notes take room from the charts beside them, which are then drawn again at their size. */
export function fitCharts() {
  for (const chart of document.querySelectorAll(".chart:not([hidden])")) {
    const { plot, drawing } = charts.get(chart) ?? {};
    if (plot && (plot.layout.width !== chart.clientWidth || plot.layout.height !== chart.clientHeight)) draw(chart, drawing);
  }
}
