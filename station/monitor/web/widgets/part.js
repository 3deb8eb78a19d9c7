// One stored part: its image, every component's score, and the way to teach from it.

import { action, change, get, partUrl } from "../api.js";
import { cells, empty, fill, h, modal, table } from "../dom.js";
import { dateTime, modelName, number } from "../format.js";
import { scoreMeter } from "./charts.js";
import { closeups } from "./closeups.js";
import { stillScene } from "./scene.js";
import { badge } from "./verdict.js";

export const findingsTable = (findings, choose) =>
  table(["Component", "Status", "Score", "Limit 1.00"], findings.map(({ name, status, score, reason }) =>
    h(status === "ok" ? "tr.link" : "tr.link.bad", { onclick: () => choose(name), title: reason },
      cells(name, status, number(score, 2), scoreMeter(score)))));

export async function showPart(view, part) {
  const url = partUrl(view.base, part);
  const { result, scene } = await get(url);
  const enlarged = h("div");
  const enlarge = (name) => scene && result.components.length && fill(enlarged, closeups(view.base, part, name));
  const teachAs = (role) => async () => {
    dialog.close();
    location.hash = view.link("teach", await change("POST", `${url}/teach/${role}`), "train");
  };
  const facts = [
    dateTime(result.time), modelName(result.model), result.lot && `lot ${result.lot}`,
    `${number(result.latency_ms, 1)} ms`, `output ${result.output}`, result.shadow && "shadow mode",
  ];
  const dialog = modal(".wide.part", [badge(result.verdict), ` Part ${result.tag}`, h("span.reason", result.reason)],
    h("p.dim", facts.filter(Boolean).join(" · ")),
    h(".columns",
      h(".stack", scene ? stillScene(`${url}/image`, scene) : empty("No image of this part is stored."), enlarged),
      h(".stack",
        findingsTable(result.components, enlarge),
        scene && h(".row",
          result.verdict === "fail" && action("", "Mark as good and retrain", teachAs("good")),
          result.verdict === "pass" && action("", "Mark as bad and retrain", teachAs("bad")),
          h("a.button", { href: `${url}/image`, download: `${result.tag}.png` }, "Save image")))));
  enlarge(result.blamed ?? "");
}
