// Whether what is on screen is current: the pulse in the masthead, banners, and the empty page.

import { perText, roughDuration, secondsOf, timeText } from "./clock.js";
import { byId, el, fill } from "./dom.js";

const notice = (lead, ...rest) => el("p.notice", el("b", lead), " ", ...rest);
const when = (iso) => timeText(secondsOf(iso));

/** `problem` is the last request's failure, if it failed. */
export function showNotices(plan, status, problem) {
  const notices = [];
  if (problem?.mistake) {
    const reset = Object.assign(el("a", "Show the default view"), { href: location.pathname });
    notices.push(notice("This view cannot be shown.", `${problem.message} `, reset));
  } else if (problem) {
    notices.push(notice("Not updating.", `${problem.message} What you see may be old; the page keeps trying.`));
  } else if (status.ended) {
    const why = plan.simulated ? "The demo’s fleet has stopped." : "A successor plan took over, or the lifetime cap is spent.";
    notices.push(notice("Releases have ended.", why));
  } else if (status.overdue) {
    notices.push(
      notice(
        `Releases are overdue by ${roughDuration(status.overdue_seconds)}.`,
        `The next was due at ${when(status.next_deadline)}. The job has stopped or is behind, or this store holds a past span.`,
      ),
    );
  }
  fill(byId("notices"), notices);
  if (status) showPulse(plan, status, problem && !problem.mistake);
}

function showPulse(plan, status, offline) {
  const newest = status.newest_window_end;
  const live = plan.simulated ? "Live simulation" : "Live";
  const word = offline ? "Offline" : status.ended ? "Ended" : status.overdue ? "Overdue" : newest ? live : "Waiting";
  const pulse = Object.assign(byId("pulse"), { hidden: false });
  pulse.className = `pulse ${word === live ? "live" : offline || status.overdue ? "late" : ""}`;
  fill(pulse, [el("b", word), el("span", newest ? `released up to ${when(newest)}` : "no release yet")]);
}

export function showEmpty(plan, status) {
  const each = `It releases one window per ${perText(plan.window_seconds)}.`;
  byId("empty-why").textContent = status.next_deadline
    ? `The job’s first release is due at ${when(status.next_deadline)}. ${each} If it is not running, start it:`
    : `The store is ready, but the job has not run on it. ${each} Start it with:`;
}
