// The operator's view: everything on one screen, with no scrolling.

import { card, empty, fill, h } from "../dom.js";
import { clock, count } from "../format.js";
import { follow } from "../live.js";
import { pareto, trend } from "../widgets/charts.js";
import { closeup, closeups, loaded } from "../widgets/closeups.js";
import { lineFigures } from "../widgets/figures.js";
import { showPart } from "../widgets/part.js";
import { liveScene } from "../widgets/scene.js";
import { verdictPanel } from "../widgets/verdict.js";

const PARETO_ROWS = 5;
const REJECT_HOLD_MS = 700;

const keyOf = (part) => `${part.boot_id}/${part.seq}`;

export function operatorPage(view) {
  const [verdict, figures, rejects] = [verdictPanel(), lineFigures(), rejectPanel(view)];
  const [causes, causesSpan, trends, trendsSpan] = [h(".pareto"), h("small"), h(".trends"), h("small")];
  view.onNow(verdict.show);
  view.onNow(figures.show);
  follow(view.base, "summary", view.signal, (summary) => {
    rejects.show(summary.rejects);
    fill(causesSpan, `last ${count(summary.parts, "part")}`);
    fill(causes, summary.pareto.length ? pareto(summary.pareto, PARETO_ROWS) : empty("No rejects"));
    fill(trendsSpan, summary.since && `${clock(summary.since)} to ${clock(summary.until)} · dashed line is the limit`);
    fill(trends, summary.trends.length ? summary.trends.map(trend) : empty("No scores yet"));
  });
  return h(".operator",
    verdict.element,
    figures.element,
    liveScene(view.base, "picture", view.signal),
    rejects.element,
    card(".causes", ["Rejects by component", causesSpan], causes),
    card(".scores", ["Scores", trendsSpan], trends));
}

/** The last reject and the strip. Each is loaded off screen first, so that words and pictures always match. */
function rejectPanel(view) {
  const [when, held, strip] = [h("small"), h(".held", empty("No rejects")), h(".strip")];
  let [wanted, shownKeys, busy, thumbnails] = [[], "", false, new Map()];

  const thumbnail = (part) => thumbnails.get(keyOf(part)) ??
    h("button.thumbnail", { onclick: () => showPart(view, part), title: part.reason },
      closeup(view.base, part, "part"), h("span", part.blamed ?? "part"));

  async function draw(parts) {
    const [last] = parts;
    const pictures = closeups(view.base, last);
    thumbnails = new Map(parts.map((part) => [keyOf(part), thumbnail(part)]));
    await Promise.race([loaded(pictures), pause(3000)]);
    pictures.onclick = () => showPart(view, last);
    fill(when, `part ${last.tag} · ${clock(last.time)}`);
    fill(held, h("p.reason", last.reason), pictures);
    fill(strip, [...thumbnails.values()]);
  }

  async function show(parts) {
    wanted = parts;
    if (busy) return;
    busy = true;
    while (!view.signal.aborted && wanted.length && shownKeys !== wanted.map(keyOf).join()) {
      shownKeys = wanted.map(keyOf).join();
      await draw(wanted);
      await pause(REJECT_HOLD_MS);
    }
    busy = false;
  }

  return { element: card(".rejects", ["Last reject", when], held, strip), show };
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
