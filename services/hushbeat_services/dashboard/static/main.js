// Keeps the page in step with the store and the URL.

import { secondsOf } from "./clock.js";
import { showChoices } from "./controls.js";
import { differenceQuery, showDifference } from "./difference.js";
import { byId } from "./dom.js";
import { showEmpty, showNotices } from "./notices.js";
import { makePage, showData, withholdData } from "./page.js";
import { RETRY_MS, get as getUnless, inBackground, pause } from "./requests.js";
import { smoothingQuery } from "./smoothed.js";
import { dataQuery, onChange } from "./state.js";
import { showTrust } from "./trust.js";

const POLL_MS = 500;
const SLOW_MS = 4000;

let plan, status;
let answer; // the newest for any query: its `version` and `query`, and `data` or a `mistake`
let search = {}; // of a whole span for flags: its `query`, whether it is `running`, and its `changes`
let outage; // why the page is not updating, if it is not
let stale = false; // whether the charts need drawing
let dragging = false;
let request = new AbortController();
let wake = () => {};

const get = (path) => getUnless(path, request.signal);
const smoothing = inBackground("board/smoothed", redraw);
const difference = inBackground("compare", redraw);

async function load() {
  if (!plan) {
    makePage((plan = await get("plan?cells=false")));
    showChoices(plan);
  }
  status = await get("status");
  if (status.fingerprint !== plan.fingerprint || status.simulated !== plan.simulated) {
    location.reload();
    await new Promise(() => {}); // nothing of the new store is drawn under the old plan
  }
  const [version, query] = [status.version, dataQuery()];
  if (answer?.version === version && answer.query === query) return;
  try {
    answer = { version, query, data: status.newest_window_end && (await getData(query, version)) };
  } catch (error) {
    if (!error.mistake) throw error;
    answer = { version, query, mistake: error.message };
  }
  stale = true;
}

/** A board holds only recent flags. Neither the charts nor the polling wait for the rest. */
async function getData(query, version) {
  const data = await get(`board?${query}`);
  if (secondsOf(data.all_changes.since) <= data.since) return data;
  if (search.query !== query) search = { query };
  if (!search.running) searchSpan(search, version);
  return search.changes ? { ...data, all_changes: search.changes } : { ...data, searching: true };
}

async function searchSpan(own, version) {
  own.running = true;
  let found;
  try {
    found = own.changes = await get(`board/flags?${own.query}`);
  } catch {
    await pause(RETRY_MS);
  }
  own.running = false;
  if (answer?.query !== own.query || !answer.data) return;
  if (!found || answer.version !== version) answer.version = undefined; // load it again
  if (found) {
    answer.data = { ...answer.data, all_changes: found, searching: false };
    redraw();
  }
}

function show() {
  const current = answer?.query === dataQuery();
  showNotices(plan, status, { outage, mistake: current && answer.mistake, waiting: !current });
  if (!status) return;
  const empty = !status.newest_window_end;
  byId("empty").hidden = !empty;
  byId("controls").hidden = empty;
  if (empty) showEmpty(plan, status);
  showTrust(plan, status);
  if (!current) {
    withholdData(Boolean(outage));
    stale = true;
  } else if (stale && !dragging) {
    // Drawing would cut short a zoom that the reader is in the middle of.
    stale = false;
    showData(plan, status, answer.data && { ...answer.data, smoothing: smoothing.answerTo(smoothingQuery()) });
    if (answer.data) showDifference(plan, difference.answerTo(differenceQuery()));
  }
}

function redraw() {
  stale = true;
  show();
}

onChange(() => {
  if (plan) showChoices(plan);
  redraw();
  if (answer?.query !== dataQuery()) request.abort();
  wake();
});
addEventListener("resize", redraw);
addEventListener("visibilitychange", () => wake());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
byId("board").addEventListener("pointerdown", (event) => (dragging = event.button === 0), true);
for (const type of ["pointerup", "pointercancel", "blur"]) addEventListener(type, () => (dragging = false));

for (;;) {
  const woken = new Promise((resolve) => (wake = resolve));
  let wait = document.hidden ? RETRY_MS : POLL_MS;
  request = new AbortController();
  const slow = setTimeout(() => {
    outage ??= "The dashboard’s server is slow to answer.";
    show();
  }, SLOW_MS);
  try {
    await load();
    outage = undefined;
    if (answer.data && answer.query === dataQuery()) {
      smoothing.keepUp(smoothingQuery(), status.version);
      difference.keepUp(differenceQuery(), status.version);
    }
  } catch (error) {
    if (!request.signal.aborted) [outage, wait] = [error.message, RETRY_MS];
  }
  clearTimeout(slow);
  show();
  setTimeout(wake, wait);
  await woken;
}
