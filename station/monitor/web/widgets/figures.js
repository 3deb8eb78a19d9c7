// The line's running figures.

import { fill, h, onChange } from "../dom.js";
import { number, passYield } from "../format.js";
import { meter } from "./charts.js";

export const figure = (label, value, ...more) => h(".figure", h("span", label), h("b", value), more);

export function lineFigures() {
  const element = h(".figures");
  const draw = onChange((counters, perMinute, latencyMs, budgetMs) => fill(element,
    figure("Yield", passYield(counters)),
    figure("Parts / min", number(perMinute)),
    figure("Latency, p99", [number(latencyMs), h("small", ` of ${number(budgetMs)} ms`)],
      meter(latencyMs / budgetMs, { over: latencyMs >= budgetMs })),
    figure("Passed", number(counters?.pass)),
    figure("Failed", number(counters?.fail)),
    figure("Errors", number(counters?.error))));
  const show = ({ status, pace }) => draw(status?.counters, pace?.per_minute, pace?.p99_ms, status?.budget_ms);
  return { element, show };
}
