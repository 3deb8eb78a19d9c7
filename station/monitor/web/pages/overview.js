// Every station that this monitor watches, side by side.

import { stationUrl } from "../api.js";
import { fill, h, onChange } from "../dom.js";
import { modelName } from "../format.js";
import { followNow } from "../live.js";
import { lineFigures } from "../widgets/figures.js";
import { icon, verdictPanel } from "../widgets/verdict.js";

export const overviewPage = (view) => h(".overview", view.stations.map((name, index) => tile(name, index, view.signal)));

function tile(name, index, signal) {
  const [verdict, figures, model, notes] = [verdictPanel(), lineFigures(), h("small"), h(".notes")];
  const drawNotes = onChange((texts) => fill(notes, texts.map((text) => h("p", icon("fault"), text))));
  followNow(stationUrl(index), signal, (now) => {
    const { status } = now;
    verdict.show(now);
    figures.show(now);
    model.textContent = status ? modelName(status.model) : "";
    drawNotes([
      ...(status?.shadow ? ["Shadow mode: nothing is rejected"] : []),
      ...(status?.alarms.map((alarm) => alarm.message) ?? []),
    ]);
  });
  return h("a.card.station", { href: `#/${index}/line` },
    h(".row.spread", h("h1", name), model), verdict.element, figures.element, notes);
}
