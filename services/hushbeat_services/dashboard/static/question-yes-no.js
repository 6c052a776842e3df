// A yes-no question: the share of yes, and how it has moved.

import { parseDuration } from "./clock.js";
import { fill } from "./dom.js";
import { SHARE, figure } from "./figures.js";
import { colour } from "./palette.js";
import { onGrid } from "./series.js";
import { drawTimeline } from "./timeline.js";

export function showYesNo({ card, question, find, read, data, step, byPeriod }) {
  const { above_bpm: above, below_bpm: below, for_at_least: length } = question.settings;
  const bounds = [above !== null && `above ${above}`, below !== null && `below ${below}`].filter(Boolean);
  const minutes = parseDuration(length) / 60;
  card.subject.textContent = `${bounds.join(" and ")} bpm for at least ${minutes === 1 ? "a minute" : `${minutes} minutes`}`;
  const yes = find("share", "yes");
  const shares = read(yes);
  fill(card.figures, [figure("Share of yes", shares.at(-1), SHARE)]);
  const span = byPeriod ? periodsOf(shares, step) : data;
  const points = onGrid(shares, span);
  const line = { cohort: data.cohort, statistic: yes.name, label: "Yes", colour: colour("series-0"), points };
  const range = [0, 1.25 * Math.max(0.01, ...shares.map((point) => point.high))];
  drawTimeline(card.chart, span, { lines: [line], kind: SHARE, yaxis: { range }, zooms: !byPeriod });
}

function periodsOf(points, step) {
  const [since, until] = [points[0].end - step, points.at(-1).end];
  const ends = Array.from({ length: (until - since) / step }, (_, index) => since + (index + 1) * step);
  return { since, until, ends, step_seconds: step };
}
