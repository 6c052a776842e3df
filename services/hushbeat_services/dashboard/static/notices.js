// Whether what is on screen is current: the pulse in the masthead, banners, and the empty page.

import { instantText, perText, roughDuration, secondsOf, timeText } from "./clock.js";
import { byId, el, fill } from "./dom.js";

const notice = (lead, ...rest) => el("p.notice", el("b", lead), " ", ...rest);
const when = (iso) => instantText(secondsOf(iso));

/** `outage` and `mistake` are messages. `waiting` says that the chosen figures have not come. */
export function showNotices(plan, status, { outage, mistake, waiting }) {
  const state = outage ? offline(outage, waiting) : status && stateOf(plan, status);
  const reset = Object.assign(el("a", "Show the default view"), { href: location.pathname });
  fill(byId("notices"), [mistake && notice("This view cannot be shown.", `${mistake} `, reset), state?.notice]);
  byId("notices").classList.toggle("pinned", Boolean(outage));
  if (!status) return;
  const newest = status.newest_window_end;
  const pulse = Object.assign(byId("pulse"), { hidden: false, className: `pulse ${state.look ?? ""}` });
  fill(pulse, [el("b", state.word), el("span", newest ? `released up to ${timeText(secondsOf(newest))}` : "no release yet")]);
}

function offline(why, waiting) {
  const effect = waiting ? "What you chose cannot be shown yet" : "What you see may be old";
  return { word: "Offline", look: "late", notice: notice("Not updating.", `${why} ${effect}; the page keeps trying.`) };
}

function stateOf(plan, status) {
  if (status.ended) {
    const why = plan.simulated ? "The demo’s fleet has stopped." : "A successor plan took over, or the lifetime cap is spent.";
    return { word: "Ended", notice: notice("Releases have ended.", why) };
  }
  if (status.from_demo || status.ahead) {
    const why = status.from_demo
      ? "A demo made this store, on a clock of its own. Only the demo’s own page can draw its truth."
      : "They reach into the future: a simulation made this store, or the server’s clock is wrong.";
    return { word: "Not live", notice: notice("These releases are not live.", why) };
  }
  if (status.overdue) {
    const lead = `Releases are overdue by ${roughDuration(status.overdue_seconds)}.`;
    const why = `The next was due at ${when(status.next_deadline)}. The job has stopped or is behind, or this store holds a past span.`;
    return { word: "Overdue", look: "late", notice: notice(lead, why) };
  }
  if (!status.newest_window_end) return { word: "Waiting" };
  return { word: plan.simulated ? "Live simulation" : "Live", look: "live" };
}

export function showEmpty(plan, status) {
  const each = `It releases once per ${perText(plan.step_seconds)}.`;
  byId("empty-why").textContent = status.next_deadline
    ? `The job’s first release is due at ${when(status.next_deadline)}. ${each} If it is not running, start it:`
    : `The store is ready, but the job has not run on it. ${each} Start it with:`;
}
