// A chart's values at one place, for a pointer, a finger or the arrow keys.

import { el, fill, key } from "./dom.js";
import { absenceText, hasValue, intervalText } from "./figures.js";

const GAP_PIXELS = 12;

/** Returns the function that takes the chart's stops, each time it is drawn. */
export function attachReadout(chart) {
  const [cursor, box] = [el("div.cursor"), el("div.readout")];
  let stops = [];
  let resting = null; // the `x` of the stop that the keyboard chose
  let pointer = null;

  const nearest = (field, place) => {
    const distance = (stop) => Math.abs(stop[field] - place);
    return stops.reduce((best, stop) => (distance(stop) < distance(best) ? stop : best), stops[0]);
  };

  function show() {
    const stop = pointer !== null ? nearest("pixel", pointer) : resting !== null && nearest("x", resting);
    cursor.hidden = box.hidden = !stop;
    if (!stop) return;
    fill(box, stop.describe());
    const right = stop.pixel + GAP_PIXELS;
    const fits = right + box.offsetWidth <= chart.clientWidth;
    cursor.style.left = `${stop.pixel}px`;
    box.style.left = `${fits ? right : Math.max(0, stop.pixel - GAP_PIXELS - box.offsetWidth)}px`;
  }

  function rest(newPointer, newResting) {
    [pointer, resting] = [newPointer, newResting];
    show();
  }

  for (const type of ["pointermove", "pointerdown"]) {
    chart.addEventListener(type, (event) => rest(event.clientX - chart.getBoundingClientRect().left, null));
  }
  chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && rest(null, null));
  chart.addEventListener("blur", () => rest(null, null));
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return rest(null, null);
    const last = stops.length - 1;
    const at = resting === null ? stops.length : stops.indexOf(nearest("x", resting));
    const wanted = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (wanted === undefined || last < 0 || event.altKey) return;
    event.preventDefault();
    rest(null, stops[Math.min(Math.max(wanted, 0), last)].x);
  });
  Object.assign(chart, { tabIndex: 0, role: "application", ariaRoleDescription: "chart" });
  box.ariaLive = "polite";
  chart.append(cursor, box);
  return (drawn) => {
    stops = drawn;
    show();
  };
}

export function valueLine(colour, label, point, kind) {
  const shown = hasValue(point);
  const value = el("b", shown ? kind.text(point.value) : absenceText(point));
  const interval = shown && point.low != null && el("small", intervalText(point, kind));
  return el("li", key(colour), el("bdi", label), value, interval);
}
