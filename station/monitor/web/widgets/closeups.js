// One component enlarged: as it was, as it should be, and where the two differ.

import { partUrl } from "../api.js";
import { h } from "../dom.js";

const VIEWS = { part: "This part", reference: "Good reference", heat: "Heat map" };

export function closeup(base, part, view, component = "") {
  const src = `${partUrl(base, part)}/closeup/${view}?${new URLSearchParams({ component })}`;
  const image = h("img", { src, alt: VIEWS[view], onerror: () => image.replaceWith(h("span.empty", "No image")) });
  return h(".closeup", image);
}

export const closeups = (base, part, component) =>
  h(".closeups", Object.entries(VIEWS).map(([view, caption]) =>
    h("figure", closeup(base, part, view, component), h("figcaption", caption))));

export const loaded = (element) => Promise.allSettled([...element.querySelectorAll("img")].map((img) => img.decode()));
