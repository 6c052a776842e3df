// Cohorts by name: a cell is `north/65+`, a roll-up `north/*`, and the whole fleet has no name.

export const FLEET = "";
export const ANY = "*";
let dimensions = [];
let ambiguous = new Set(); // values that do not tell which dimension they belong to

export function setDimensions(plan) {
  dimensions = plan.dimensions;
  const seen = new Set();
  const unclear = (value) => seen.has(value) || !seen.add(value) || /^(\d+|yes|no|other)$/i.test(value);
  ambiguous = new Set(dimensions.flatMap(({ values }) => values).filter(unclear));
}

/** Its value of each dimension. A plain list of cohorts counts as one dimension. */
export function valuesOf(cohort) {
  if (dimensions.length < 2) return [cohort || ANY];
  const values = cohort ? cohort.split("/") : [];
  return dimensions.map((_, index) => values[index] ?? ANY);
}

export const groupOf = (values) => (values.every((value) => value === ANY) ? FLEET : values.join("/"));
export const dimensionLabel = (name) => name.replaceAll("_", " ");

export function cohortLabel(cohort) {
  if (!cohort || !dimensions.length) return cohort || "Whole fleet";
  const named = (value, index) => (ambiguous.has(value) ? `${dimensionLabel(dimensions[index].name)} ${value}` : value);
  return valuesOf(cohort).map(named).filter((value) => value !== ANY).join(" · ");
}

export function isWithin(cohort, group) {
  const own = valuesOf(cohort);
  return valuesOf(group).every((value, index) => value === ANY || value === own[index]);
}
