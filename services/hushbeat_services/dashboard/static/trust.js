// The guarantees in the plan's own words, and the budget spent so far.

import { perText } from "./clock.js";
import { byId, el, fill } from "./dom.js";
import { epsilonText } from "./figures.js";

const heading = (title, ...number) => el("div.figure", el("h2", title), el("p.number", ...number));
const prose = (text) => el("p", text.replaceAll(" = ", "\u00a0=\u00a0"));

export function showTrust(plan, status) {
  const { words, local, release, secure } = plan.guarantee;
  const per = `per device per ${perText(plan.period_seconds)}`;
  // The first sentence of each gives its ε, which the heading shows.
  const rest = (text) => prose(text.slice(text.indexOf(". ") + 2));
  const withDelta = el("small", `δ = ${release.delta.toExponential()}, ${per}`);
  fill(
    byId("trust-local"),
    secure
      ? [heading("At one aggregator", `ε = ${epsilonText(secure.one_aggregator.epsilon)}`, withDelta.cloneNode(true)), rest(words.aggregator)]
      : [heading("On the device", `ε = ${local.epsilon}`, el("small", per)), rest(words.local)],
  );
  fill(byId("trust-release"), [heading("In the releases", `ε = ${release.epsilon}`, withDelta), rest(words.release)]);
  fill(byId("trust-split"), secure ? [el("div.figure", el("h2", "Two aggregators, who must not collude")), prose(words.local)] : []);
  fill(byId("trust-trait"), words.trait ? [el("div.figure", el("h2", "A hidden trait, and a bias that the intervals leave out")), prose(words.trait), prose(words.bias)] : []);

  const spent = status.budget_spent;
  const cap = spent.release_lifetime_epsilon;
  const periods = `${spent.periods.toLocaleString()} ${perText(plan.period_seconds) === "day" ? "day" : "period"}${spent.periods === 1 ? "" : "s"}`;
  fill(byId("trust-budget"), [
    heading(
      `Spent so far per device, in ${periods}`,
      el("span", `ε ≤ ${epsilonText(spent.aggregator_epsilon ?? spent.local_epsilon)}`, el("small", "aggregator_epsilon" in spent ? "aggregator " : "local ")),
      " ",
      el("span", `ε ≤ ${epsilonText(spent.release_epsilon)}`, el("small", "in releases")),
    ),
    cap && Object.assign(el("meter"), { max: cap, value: spent.release_epsilon_charged, ariaLabel: "Share of the lifetime cap spent" }),
    cap && prose(`The release cap counts every period, whoever reported in it: ${epsilonText(spent.release_epsilon_charged)} of ε = ${cap} per device for life is spent.`),
    ...(spent.uncounted ?? []).map(prose),
    prose(words.totals),
  ]);
  const plain = [
    "A smaller ε means more privacy. Intervals are 95% and count sampling, the devices’ randomness and the release noise.",
    words.method,
    words.models,
    words.households,
    `The plan’s fingerprint is ${plan.fingerprint}.`,
  ];
  fill(byId("trust-method"), plain.filter(Boolean).map(prose));
  byId("trust").hidden = false;
}
