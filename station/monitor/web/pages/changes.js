// The change log: who changed what, and when.

import { get } from "../api.js";
import { cells, empty, h, table } from "../dom.js";
import { dateTime } from "../format.js";

export async function changesPage(view) {
  const rows = (await get(`${view.base}/changes`)).map(({ time, kind, message, actor }) =>
    h("tr", cells(dateTime(time), kind, h("span.wrap", message), actor)));
  return h(".page", h(".card.results", rows.length ? table(["Time", "Kind", "What", "Who"], rows) : empty("Nothing yet.")));
}
