// The server's columns as points, each final, provisional, suppressed or missing.

export const FLEET = "";
export const cohortLabel = (cohort) => cohort || "Whole fleet";

const find = (list, cohort, statistic) => list.find((one) => one.cohort === cohort && one.statistic === statistic);

/** The released points of one statistic. */
export function released(list, cohort, statistic) {
  const series = find(list, cohort, statistic);
  return (series?.end ?? []).map((end, index) => {
    const [start, value, low, high, revision, final] = ["start", "value", "low", "high", "revision", "final"].map(
      (column) => series[column][index],
    );
    const state = value === null ? "suppressed" : final ? "final" : "provisional";
    return { start, end, x: (start + end) / 2, value, low, high, revision, state };
  });
}

/** A point for each end, with the missing ones filled in. It is drawn amid what the span shows of its last step. */
export function onGrid(points, { ends, step_seconds: step, since, until }) {
  const byEnd = new Map(points.map((point) => [point.end, point]));
  const missing = (end) => ({ start: end - step, end, value: null, low: null, high: null, state: "missing" });
  return ends.map((end) => {
    const [left, right] = [Math.max(end - step, since), Math.min(end, until)];
    return { ...(byEnd.get(end) ?? missing(end)), x: (left + right) / 2, width: right - left };
  });
}

export const overTime = (data, statistic, cohort = data.cohort) => onGrid(released(data.series, cohort, statistic), data);

/** The span's last release; or, if the span holds no whole block, the partial one. */
export function latest(data, statistic, cohort = data.cohort) {
  const [start, end] = (!data.ends.length && data.partial_blocks.at(-1)) || [];
  return released(data.latest, cohort, statistic).at(-1) ?? (end && { start, end, state: "partial" });
}

/** Stretches of neighbours that pass the test. */
export function runs(points, test) {
  const found = [];
  points.forEach((point, index) => {
    if (!test(point)) return;
    if (!index || !test(points[index - 1])) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

/** The question in the main panels, if the plan has one. */
export const featured = (plan) => plan.questions.find((question) => question.featured);

/** The records of the featured question's statistics that have this measure. */
export const statisticsOf = (plan, measure) => (featured(plan)?.statistic_records ?? []).filter((one) => one.measure === measure);
