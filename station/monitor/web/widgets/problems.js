// What is wrong and what to do about it, above every page.

import { action, command, notify } from "../api.js";
import { fill, h, onChange } from "../dom.js";
import { duration } from "../format.js";
import { icon, lossOf } from "./verdict.js";

const banner = (kind, title, message, advice, button) =>
  h(`.problem.${kind}`, icon(kind === "lost" ? "lost" : "fault"), h("b.kind", title),
    h("p", h("b", message), " ", h("span", advice)), button);

export function drawProblems(element, view) {
  const [standing, shadowBanner, shadowLeft] = [h(".standing"), h("div"), h("span")];
  const reset = async () => {
    const { faults } = await command(view.base, { command: "reset" });
    notify(faults.length ? "Reset. A fault stands until its cause has gone." : "Reset.");
  };
  const drawStanding = onChange((loss, problems) => fill(standing,
    loss && banner("lost", "No connection", loss.message, loss.advice),
    problems.map(({ severity, number, message, advice }, row) =>
      banner(severity, `${severity} ${number}`, message, advice, row === 0 && action("", "Reset", reset)))));
  const drawShadow = onChange((shadow) => fill(shadowBanner,
    shadow && banner("shadow", "Shadow mode", "Parts are judged, but nothing is rejected.", shadowLeft,
      action("", "End", () => command(view.base, { command: "shadow", minutes: 0 })))));
  view.onNow((now) => {
    drawStanding(lossOf(now), now.status ? [...now.status.faults, ...now.status.alarms] : []);
    drawShadow(now.status?.shadow ?? false);
    shadowLeft.textContent = `Ends in ${duration(now.status?.shadow_left_s)}.`;
  });
  fill(element, standing, shadowBanner);
}
