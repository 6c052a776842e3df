// A control for each dimension of the cohorts, and one for the dimension that the lines compare.

import { byId, el } from "./dom.js";
import { ANY, dimensionLabel, groupOf, hasSeveralCohorts, valuesOf } from "./groups.js";
import { makeSearch } from "./search.js";
import { choice, choose } from "./state.js";

const MAX_WITHOUT_SEARCH = 15;
let chosen; // the picker of the cohort on the charts

/** A field for each dimension. Together they set the URL's parameter of this name to a cell or a roll-up. */
export function makeGroupPicker(plan, parameter) {
  const plain = !plan.dimensions.length;
  const dimensions = plain ? [{ name: "cohort", values: plan.cohorts }] : plan.dimensions;
  const fields = dimensions.map(({ name, values }, index) => {
    const id = plain ? parameter : `${parameter === "cohort" ? "dimension" : parameter}-${index}`;
    const pick = (value) => choose({ [parameter]: groupOf(valuesOf(choice(parameter)).with(index, value)) });
    const picker = values.length > MAX_WITHOUT_SEARCH ? makeSearch(id, values, pick) : makeSelect(id, values, pick, plain ? "All cohorts" : "All");
    return { ...picker, node: el("div.field", Object.assign(el("label", dimensionLabel(name)), { htmlFor: id }), picker.node) };
  });
  return {
    nodes: fields.map(({ node }) => node),
    show: () => valuesOf(choice(parameter)).forEach((value, index) => fields[index].show(value ?? "")),
  };
}

export function makeDimensions(plan) {
  chosen = makeGroupPicker(plan, "cohort");
  if (hasSeveralCohorts(plan)) byId("compare").before(...chosen.nodes);
  byId("compare").hidden = !plan.dimensions.length || !hasSeveralCohorts(plan);
  byId("by").append(...plan.dimensions.map(({ name }) => new Option(dimensionLabel(name), name)), new Option("nothing", ANY));
  byId("by").addEventListener("change", (event) => choose({ by: event.target.value }));
}

function makeSelect(id, values, onChoose, all) {
  const node = Object.assign(el("select", new Option(all, ""), ...values.map((value) => new Option(value, value))), { id });
  node.addEventListener("change", () => onChoose(node.value));
  return { node, show: (value) => (node.value = value) };
}

export function showDimensions() {
  chosen.show();
  if (choice("by")) byId("by").value = choice("by");
}

/** Unless the URL names the dimension to compare, the server chooses it. */
export const showCompared = ({ by }) => (byId("by").value = by ?? ANY);
