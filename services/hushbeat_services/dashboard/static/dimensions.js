// A control for each dimension of the cohorts, and one for the dimension that the lines compare.

import { byId, el } from "./dom.js";
import { ANY, dimensionLabel, groupOf, valuesOf } from "./groups.js";
import { makeSearch } from "./search.js";
import { choice, choose } from "./state.js";

const MAX_WITHOUT_SEARCH = 15;
let pickers = [];

export function makeDimensions(plan) {
  const plain = !plan.dimensions.length;
  const dimensions = plain ? [{ name: "cohort", values: plan.cohorts }] : plan.dimensions;
  pickers = dimensions.map(({ name, values }, index) => {
    const id = plain ? "cohort" : `dimension-${index}`;
    const pick = (value) => choose({ cohort: groupOf(valuesOf(choice("cohort")).with(index, value)) });
    const picker = values.length > MAX_WITHOUT_SEARCH ? makeSearch(id, values, pick) : makeSelect(id, values, pick, plain ? "All cohorts" : "All");
    byId("compare").before(el("div.field", Object.assign(el("label", dimensionLabel(name)), { htmlFor: id }), picker.node));
    return picker;
  });
  byId("compare").hidden = plain;
  byId("by").append(...plan.dimensions.map(({ name }) => new Option(dimensionLabel(name), name)), new Option("nothing", ANY));
  byId("by").addEventListener("change", (event) => choose({ by: event.target.value }));
}

function makeSelect(id, values, onChoose, all) {
  const node = Object.assign(el("select", new Option(all, ""), ...values.map((value) => new Option(value, value))), { id });
  node.addEventListener("change", () => onChoose(node.value));
  return { node, show: (value) => (node.value = value) };
}

export function showDimensions() {
  valuesOf(choice("cohort")).forEach((value, index) => pickers[index].show(value ?? ""));
  if (choice("by")) byId("by").value = choice("by");
}

/** Unless the URL names the dimension to compare, the server chooses it. */
export const showCompared = ({ by }) => (byId("by").value = by ?? ANY);
