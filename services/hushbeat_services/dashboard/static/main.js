// Keeps the page in step with the store and the URL.

import { showChoices } from "./controls.js";
import { byId } from "./dom.js";
import { showEmpty, showNotices } from "./notices.js";
import { makePage, showData } from "./page.js";
import { dataQuery, onChange } from "./state.js";
import { showTrust } from "./trust.js";

const POLL_MS = 500;
const RETRY_MS = 2000;
const TIMEOUT_MS = 30000;

let plan, status, data, problem;
let loaded; // the version and query of `data`
let stale = false; // whether the charts need drawing
let dragging = false;
let wake = () => {};

async function get(path) {
  let response, body;
  try {
    // Without the user name and password that the page's own URL may hold, which fetch refuses.
    const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
    response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    body = await response.json();
  } catch {
    throw new Error("The dashboard’s server does not answer.");
  }
  if (!response.ok) throw Object.assign(new Error(body.detail), { mistake: response.status === 400 });
  return body;
}

async function load() {
  if (!plan) makePage((plan = await get("plan")));
  status = await get("status");
  if (status.fingerprint !== plan.fingerprint) location.reload();
  const query = dataQuery();
  const wanted = `${status.version}?${query}`;
  if (wanted === loaded) return;
  try {
    data = status.newest_window_end ? await get(`board?${query}`) : null;
    problem = null;
  } catch (error) {
    if (!error.mistake) throw error;
    [data, problem] = [null, error];
  }
  [loaded, stale] = [wanted, true];
}

function show() {
  showNotices(plan, status, problem);
  if (!status) return;
  const empty = !status.newest_window_end;
  byId("empty").hidden = !empty;
  byId("controls").hidden = empty;
  if (empty) showEmpty(plan, status);
  showTrust(plan, status);
  // Drawing would cut short a zoom that the reader is in the middle of.
  if (stale && !dragging && loaded?.endsWith(`?${dataQuery()}`)) {
    stale = false;
    showChoices(plan);
    showData(plan, status, data);
  }
}

function redraw() {
  stale = true;
  wake();
}

onChange(() => {
  if (plan) showChoices(plan);
  redraw();
});
addEventListener("resize", redraw);
addEventListener("visibilitychange", () => wake());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
byId("board").addEventListener("pointerdown", (event) => (dragging = event.button === 0), true);
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (dragging = false));

for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  let pause = document.hidden ? RETRY_MS : POLL_MS;
  try {
    await load();
  } catch (error) {
    [problem, loaded, pause] = [error, undefined, RETRY_MS];
  }
  show();
  setTimeout(wake, pause);
  await woken;
}
