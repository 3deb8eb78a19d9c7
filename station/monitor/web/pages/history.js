// Search the stored verdicts.

import { action, get, report } from "../api.js";
import { cells, empty, field, fill, h, select, table } from "../dom.js";
import { dateTime, number } from "../format.js";
import { showPart } from "../widgets/part.js";
import { badge } from "../widgets/verdict.js";

const VERDICTS = [["", "Any"], ["pass", "Pass"], ["fail", "Fail"], ["error", "Error"]];
const HEADINGS = ["Time", "Tag", "Verdict", "Reason", "Score", "Lot", "Model", "Latency"];

export function historyPage(view) {
  const [results, footer] = [h(".card.results"), h(".row")];
  const form = h("form.filters",
    field("Tag", h("input", { name: "tag" })),
    field("Lot", h("input", { name: "lot" })),
    field("Verdict", select({ name: "verdict" }, VERDICTS)),
    field("Failed component", h("input", { name: "component" })),
    field("From", h("input", { name: "since", type: "datetime-local" })),
    field("To", h("input", { name: "until", type: "datetime-local" })),
    h("button.primary", "Search"));

  /** `cursors` leads to the page that is wanted, so that "Newer" can step back. */
  async function search(query, cursors = []) {
    const page = new URLSearchParams([...query, ...cursors.slice(-1).map((cursor) => ["before_id", cursor])]);
    const { parts, older } = await get(`${view.base}/parts?${page}`);
    fill(results, parts.length ? table(HEADINGS, parts.map((part) => row(view, part))) : empty("No stored part matches."));
    fill(footer,
      action("", "Newer", () => search(query, cursors.slice(0, -1)), { disabled: !cursors.length }),
      action("", "Older", () => search(query, [...cursors, older]), { disabled: older == null }),
      h("a.button.push", { href: `${view.base}/parts.csv?${new URLSearchParams(query)}`, download: true }, "Export CSV"));
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    search(queryOf(form)).catch(report);
  };
  search([]).catch(report);
  return h(".page.history", form, results, footer);
}

/** Times are typed in the panel's zone, which need not be the station's. */
const queryOf = (form) => [...new FormData(form)]
  .filter(([, value]) => value.trim())
  .map(([name, value]) => [name, form.elements[name].type === "datetime-local" ? new Date(value).toISOString() : value.trim()]);

const row = (view, part) => h("tr.link", { onclick: () => showPart(view, part) }, cells(
  dateTime(part.time), h("button.plain", part.tag), badge(part.verdict), h("span.wrap", part.reason),
  number(part.score, 2), part.lot, part.model, `${number(part.latency_ms, 1)} ms`));
