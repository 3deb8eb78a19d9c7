// Step 1: gather images, and choose the one to draw on.

import { action, notify, report, uploader } from "../api.js";
import { card, empty, fill, h, select } from "../dom.js";
import { count } from "../format.js";
import { liveScene } from "../widgets/scene.js";
import { isGood, ROLES } from "./draft.js";

export function imagesStep(view, draft, link) {
  const [gallery, tally] = [h(".gallery"), h("small")];
  const tiles = new Map();
  const draw = () => {
    const names = Object.keys(draft.roles);
    fill(tally, `${count(draft.goodCount(), "good image")} · at least 5 are needed, and 30 or more are better`);
    fill(gallery, names.length ? names.map(tile) : empty("Capture or upload good parts, placed as they vary on the line."));
  };
  const edit = (apply) => {
    apply();
    draw();
    return draft.save();
  };

  function tile(name) {
    const role = draft.roles[name];
    if (!tiles.has(name)) tiles.set(name, h("img", { src: draft.imageUrl(name, "thumbnails"), alt: name, loading: "lazy" }));
    const isReference = name === draft.reference;
    const makeReference = () => (!draft.components.length || confirm("The boxes were drawn on the present reference, and will need moving."))
      && edit(() => (draft.reference = name));
    return h(`.tile.role-${role}`, { title: name },
      h(".scene", tiles.get(name)),
      isReference ? h("b.reference", "★ Reference") : h(".row",
        select({ "aria-label": `Use of ${name}`, onchange: ({ target }) => edit(() => (draft.roles[name] = target.value)) }, ROLES, role),
        action("", "☆", makeReference, { title: "Make this the reference", disabled: !isGood(role) })));
  }

  const refresh = () => draft.reload().then(draw);
  const upload = (role) => async (files) => {
    const refusals = [];
    for (const [index, file] of files.entries()) {
      fill(tally, `Uploading ${index + 1} of ${files.length}`);
      // One bad file does not stop the rest.
      await draft.post(`images?${new URLSearchParams({ role, name: file.name })}`, file).catch((error) => {
        if (error.status !== 400 && error.status !== 413) throw error;
        refusals.push(error.message);
      });
    }
    await refresh();
    if (refusals.length) notify(`${count(refusals.length, "file")} left out:\n${refusals.slice(0, 5).join("\n")}`, "refused");
  };

  let collecting = false;
  const collect = h("button", { "aria-pressed": "false", onclick: () => setCollecting(!collecting) }, "Each part");
  function setCollecting(wanted) {
    const wasBusy = collect.ariaBusy === "true";
    collect.ariaPressed = collecting = wanted;
    if (wanted && !wasBusy) captureEachPart();
  }
  async function captureEachPart() {
    collect.ariaBusy = true;
    try {
      while (collecting && !view.signal.aborted) if (await draft.post("capture/judged")) await refresh();
    } catch (error) {
      report(error);
    }
    collect.ariaBusy = false;
    setCollecting(false);
  }

  const files = { accept: "image/*,.pgm", multiple: true };
  draw();
  return h(".page.split", card("", ["Images", tally], gallery), h(".side",
    card(".capture", "Capture from the camera",
      liveScene(view.base, "picture", view.signal),
      h(".row.even", action("", "Capture now", () => draft.post("capture/live").then(refresh)), collect)),
    card("", "Upload", h(".row.even", uploader("", "Good parts", files, upload("good")), uploader("", "Known bad", files, upload("bad")))),
    h("a.button.primary", { href: link("boxes") }, "Next: components")));
}
