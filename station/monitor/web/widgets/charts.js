// Small charts. Every score is scaled so that its limit is 1.

import { h, svg } from "../dom.js";
import { number, percent } from "../format.js";

const SCORE_TOP = 1.5;

/** A bar filled to `share`, with an optional mark at `limit`. */
export function meter(share, { limit, over = false } = {}) {
  const along = (value) => `${100 * Math.min(1, value || 0)}%`;
  return h(over ? ".meter.over" : ".meter",
    h("i", { style: { width: along(share) } }), limit && h("u", { style: { left: along(limit) } }));
}

export const scoreMeter = (score) => meter(score / SCORE_TOP, { limit: 1 / SCORE_TOP, over: score > 1 });

/** `counts` is [[name, count]], largest first. The tail shares the last row. */
export function pareto(counts, rows) {
  const sum = (entries) => entries.reduce((total, [, amount]) => total + amount, 0);
  const tail = counts.slice(rows - 1);
  const shown = tail.length > 1 ? [...counts.slice(0, rows - 1), [`${tail.length} others`, sum(tail)]] : counts;
  const longest = Math.max(...shown.map(([, amount]) => amount));
  return shown.map(([name, amount], row) => h(tail.length > 1 && row === rows - 1 ? ".pareto-row.tail" : ".pareto-row",
    h("span.name", name), meter(amount / longest), h("b", number(amount)), h("span", percent(amount / sum(counts), 0))));
}

/** A line of typical scores, a dashed limit, and a tick above it wherever a part went over. */
export function trend({ name, typical, worst }) {
  const y = (score) => (SCORE_TOP - Math.min(score, SCORE_TOP)).toFixed(2);
  const points = typical.flatMap((score, x) => (score == null ? [] : `${x},${y(score)}`));
  const ticks = worst.flatMap((score, x) => (score > 1 ? `M${x},${y(1.12)}V0` : []));
  const width = Math.max(1, typical.length - 1);
  const latest = typical.findLast((score) => score != null);
  return h(".trend",
    h(".row.spread", h("span.name", name), h("b", number(latest, 2))),
    svg("svg", { viewBox: `0 0 ${width} ${SCORE_TOP}`, preserveAspectRatio: "none" },
      svg("path.limit", { d: `M0,${y(1)}H${width}` }),
      svg("polyline", { points: points.join(" ") }),
      svg("path.over", { d: ticks.join("") })));
}
