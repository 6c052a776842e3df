// Cohorts by name: a cell is `north/65+`, a roll-up `north/*`, and the whole fleet has no name.

const FLEET = "";
export const ANY = "*";
let dimensions = [];
let ambiguous = new Set(); // values that do not tell which dimension they belong to

export function setDimensions(plan) {
  dimensions = plan.dimensions;
  const seen = new Set();
  const unclear = (value) => seen.has(value) || !seen.add(value) || /^(\d+|yes|no|other)$/i.test(value);
  ambiguous = new Set(dimensions.flatMap(({ values }) => values).filter(unclear));
}

/** A plan's only cohort is the fleet over again, and there is nothing to choose or compare. */
export const hasSeveralCohorts = (plan) => plan.cohorts.length > 1 || plan.dimensions.some(({ values }) => values.length > 1);

/** Its value of each dimension, or `null` for all. A plain list of cohorts counts as one dimension. */
export function valuesOf(cohort) {
  if (dimensions.length < 2) return [cohort || null];
  const values = cohort.split("/");
  return dimensions.map((_, index) => (values[index] && values[index] !== ANY ? values[index] : null));
}

export const groupOf = (values) => (values.some(Boolean) ? values.map((value) => value || ANY).join("/") : FLEET);
export const dimensionLabel = (name) => name.replaceAll("_", " ");

export function cohortLabel(cohort) {
  if (!cohort || !dimensions.length) return cohort || "Whole fleet";
  const named = (value, index) => (ambiguous.has(value) ? `${dimensionLabel(dimensions[index].name)} ${value}` : value);
  return valuesOf(cohort).map(named).filter(Boolean).join(" · ");
}

export function isWithin(cohort, group) {
  const own = valuesOf(cohort);
  return valuesOf(group).every((value, index) => !value || value === own[index]);
}
