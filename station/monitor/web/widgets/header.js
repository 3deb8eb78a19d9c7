// The top bar: which station, its model and mode, and the way to the other pages.

import { action, isSignedIn, signIn, signOut } from "../api.js";
import { fill, h, onChange } from "../dom.js";
import { modelName } from "../format.js";

const MAINTENANCE = { models: "Models", teach: "Teach", camera: "Camera", changes: "Change log" };

export function drawHeader(header, view) {
  const tab = (page, text, current = page === view.page) =>
    h("a", { href: view.link(page), "aria-current": current && "page" }, text);
  const inMaintenance = view.page in MAINTENANCE;
  const facts = h(".facts");
  const lock = h(".lock");
  const drawFacts = onChange((model, program, lot) => fill(facts,
    model !== undefined && h("span.model", modelName(model)),
    !!program && h("span", `Program ${program}`),
    !!lot && h("span", `Lot ${lot}`)));
  const drawLock = onChange((signedIn) => fill(lock,
    signedIn ? action(".quiet", "Sign out", signOut) : inMaintenance && action(".quiet", "Sign in", signIn)));
  view.onNow(({ status }) => {
    drawFacts(status?.model, status?.program, status?.lot);
    drawLock(isSignedIn());
  });
  fill(header,
    h(".bar",
      h("img.logo", { src: "icon.svg", alt: "" }),
      h("h1", view.stations[view.index]),
      facts,
      h("nav",
        tab("line", "Line"),
        view.stations.length > 1 && tab("overview", "Overview"),
        tab("history", "History"),
        tab("models", "Maintenance", inMaintenance)),
      lock),
    inMaintenance && h("nav.tabs", Object.entries(MAINTENANCE).map(([page, text]) => tab(page, text))));
}
