// The reader's choices. They live in the URL, so a link or a reload shows the same thing.

const listeners = [];
const notify = () => listeners.forEach((listener) => listener());
addEventListener("popstate", notify);

export const onChange = (listener) => listeners.push(listener);
export const choice = (name) => new URLSearchParams(location.search).get(name) ?? "";

/** An empty value takes its name out of the URL. */
function urlWith(changes) {
  const parameters = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `?${parameters}`.replaceAll("%3A", ":").replaceAll("%2F", "/");
}

/** What is already chosen adds nothing to the history. */
export function choose(changes) {
  if (Object.entries(changes).every(([name, value]) => choice(name) === (value || ""))) return;
  history.pushState(null, "", urlWith(changes));
  notify();
}

/** Fills in what a link left out. It is no step in the history, and nothing is drawn again. */
export const assume = (changes) => history.replaceState(null, "", urlWith(changes));

export const isoTime = (seconds) => new Date(1000 * Math.round(seconds)).toISOString().replace(".000", "");

/** Hold the charts on this span, whatever is released later. */
export const fixSpan = (since, until) => choose({ since: isoTime(Math.max(since, 0)), until: isoTime(until) });
export const followNewest = () => choose({ since: "", until: "" });
export const isFixed = () => Boolean(choice("since") || choice("until"));

export function dataQuery() {
  const names = ["cohort", "by", "view", "range", "since", "until"].filter(choice);
  return new URLSearchParams(names.map((name) => [name, choice(name)])).toString();
}
