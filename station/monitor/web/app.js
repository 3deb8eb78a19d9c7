// Chooses the page from the address, which is #/STATION/PAGE/DETAIL, and keeps the frame around it up to date.

import { get, report, stationUrl } from "./api.js";
import { fill } from "./dom.js";
import { followNow } from "./live.js";
import { cameraPage } from "./pages/camera.js";
import { changesPage } from "./pages/changes.js";
import { historyPage } from "./pages/history.js";
import { modelsPage } from "./pages/models.js";
import { operatorPage } from "./pages/operator.js";
import { overviewPage } from "./pages/overview.js";
import { teachPage } from "./pages/teach.js";
import { drawHeader } from "./widgets/header.js";
import { drawProblems } from "./widgets/problems.js";

const PAGES = new Map([
  ["line", operatorPage],
  ["overview", overviewPage],
  ["history", historyPage],
  ["models", modelsPage],
  ["teach", teachPage],
  ["camera", cameraPage],
  ["changes", changesPage],
]);

const { stations } = await get("/api/monitor");
let leaving = new AbortController();

async function showPage() {
  leaving.abort();
  leaving = new AbortController();
  const [, number, name, ...detail] = location.hash.split("/");
  const index = Number(number) in stations ? Number(number) : 0;
  const listeners = [];
  let latest;
  const view = {
    stations,
    index,
    detail,
    page: PAGES.has(name) ? name : "line",
    base: stationUrl(index),
    signal: leaving.signal,
    link: (...path) => `#/${index}/${path.join("/")}`,
    onNow(listener) {
      listeners.push(listener);
      if (latest) listener(latest);
    },
  };
  followNow(view.base, view.signal, (now) => {
    latest = now;
    for (const listener of listeners) listener(now);
  });
  document.title = `${stations[index]} · station`;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  drawHeader(document.querySelector("header"), view);
  drawProblems(document.getElementById("problems"), view);
  const main = fill(document.querySelector("main"));
  const page = await PAGES.get(view.page)(view);
  if (!view.signal.aborted) fill(main, page);
}

addEventListener("unhandledrejection", (event) => report(event.reason));
addEventListener("hashchange", showPage);
showPage();
