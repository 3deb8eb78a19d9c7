// One component enlarged: as it was, as it should be, and where the two differ.

import { partUrl } from "../api.js";
import { fill, h } from "../dom.js";
import { paint } from "./scene.js";

const VIEWS = { part: "This part", reference: "Good reference", heat: "Heat map" };

/** The element's `painted` resolves once it has its picture, or says that there is none. */
export function closeup(base, part, view, component = "") {
  const [element, canvas] = [h(".closeup"), h("canvas", { role: "img", "aria-label": VIEWS[view] })];
  element.painted = fetch(`${partUrl(base, part)}/closeup/${view}?${new URLSearchParams({ component })}`)
    .then(async (response) => paint(canvas, await response.blob()))
    .then(() => fill(element, canvas), () => fill(element, h("span.empty", "No image")));
  return element;
}

export const closeups = (base, part, component) =>
  h(".closeups", Object.entries(VIEWS).map(([view, caption]) =>
    h("figure", closeup(base, part, view, component), h("figcaption", caption))));

export const loaded = (element) => Promise.all([...element.querySelectorAll(".closeup")].map((each) => each.painted));
