// The server's columns as points, each final, provisional, suppressed, missing, or lacking for a change of plan.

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

const planAt = (plans, end) => plans.findLast((one) => one.since < end);

/** Whether a change of plan begins the series anew between the points with these ends. */
export function isParted(plans, earlierEnd, end, statistic, cohort) {
  const before = planAt(plans, earlierEnd);
  return before !== planAt(plans, end) && (before?.parted.includes(statistic) || before?.parted_cohorts.includes(cohort));
}

/**
 * A point for each end, with the missing ones filled in. It is drawn amid what the span shows of its last step.
 * The first of a series that a change of plan begins anew is `parted` from the one before.
 */
export function onGrid(points, { ends, step_seconds, since, until, plans = [] }, statistic, cohort) {
  const byEnd = new Map(points.map((point) => [point.end, point]));
  return ends.map((end, index) => {
    const plan = planAt(plans, end);
    const step = plan?.step_seconds ?? step_seconds;
    const absent = plan?.absent.includes(statistic) || plan?.absent_cohorts.includes(cohort);
    const state = absent ? "absent" : plan?.crossing.includes(end) ? "crossing" : "missing";
    const parted = isParted(plans, ends[index - 1], end, statistic, cohort);
    const [left, right] = [Math.max(end - step, since), Math.min(end, until)];
    const point = byEnd.get(end) ?? { start: end - step, end, value: null, low: null, high: null, state };
    return { ...point, x: (left + right) / 2, width: right - left, step, parted };
  });
}

/** All that the charts of one question draw: its rows and flags, and the span and steps of its view. */
export function answersTo(question, data) {
  return {
    ...data.question_views[question.name],
    question,
    cohort: data.cohort,
    comparison: data.comparison,
    series: question.featured ? data.series : data.questions,
    latest: data.latest,
    flags: data.all_changes.flags.filter((flag) => flag.question === question.name),
    model: data.models[question.name],
    smoothing: data.smoothing,
    truth: question.featured ? data.truth : null,
  };
}

export const overTime = (answers, statistic, cohort = answers.cohort) => onGrid(released(answers.series, cohort, statistic), answers, statistic, cohort);

/** The span's last release; or, if the span holds no whole block, the partial one. */
export function latest(answers, statistic, cohort = answers.cohort) {
  const [start, end] = (!answers.ends.length && answers.partial_blocks.at(-1)) || [];
  return released(answers.latest, cohort, statistic).at(-1) ?? (end && { start, end, state: "partial" });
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

/** The records of a question's statistics that have this measure. */
export const statisticsOf = (question, measure) => question.statistic_records.filter((one) => one.measure === measure);

/** The record of the statistic that stands for the question. */
export const headlineOf = ({ question, headline }) => question.statistic_records.find((one) => one.name === headline);
