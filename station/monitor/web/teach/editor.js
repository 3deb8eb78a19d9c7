// The reference image, on which boxes are drawn, moved and resized.

import { fill, h, svg } from "../dom.js";
import { fitOverlay } from "../widgets/scene.js";
import { onDrag } from "./drag.js";
import { add, boundsOf, reshape, smallestAt } from "./tree.js";

const MIN_BOX_PX = 8;
const CORNERS = [[0, 0], [1, 0], [1, 1], [0, 1]];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(Math.round(value), low), high);

/** `state` holds the `tool` and the `chosen` component. `done(changed)` follows each gesture. */
export function boxEditor(draft, state, done) {
  const overlay = fitOverlay(svg("svg", { tabindex: 0 }), draft);
  let sketch;

  const draw = () => fill(overlay,
    draft.components.map((component) => svg(component === state.chosen ? "g.drawn.chosen" : "g.drawn",
      shape(component), (component.ignore ?? []).map((region) => svg("g.ignored", shape(region))))),
    state.chosen && decorations(state.chosen),
    sketch && svg("g.drawn.chosen", shape({ box: sketch })));

  function between(x0, y0, x1, y1) {
    const [left, right] = [x0, x1].map((x) => clamp(x + 0.5, 0, draft.width)).sort((a, b) => a - b);
    const [top, bottom] = [y0, y1].map((y) => clamp(y + 0.5, 0, draft.height)).sort((a, b) => a - b);
    return [left, top, right - left, bottom - top];
  }
  const isUsable = (box) => Math.min(box[2], box[3]) >= MIN_BOX_PX;

  function shift(component, dx, dy) {
    const [x, y, width, height] = boundsOf(component);
    [dx, dy] = [clamp(dx, -x, draft.width - width - x), clamp(dy, -y, draft.height - height - y)];
    for (const region of [component, ...(component.ignore ?? [])]) {
      const [left, top, ...size] = boundsOf(region);
      reshape(region, [left + dx, top + dy, ...size]);
    }
  }

  function resizing([cx, cy]) {
    const [x, y, width, height] = boundsOf(state.chosen).map((value, index) => (index < 2 ? value - 0.5 : value));
    const move = (dx, dy) => {
      const box = between(x + (1 - cx) * width, y + (1 - cy) * height, x + cx * width + dx, y + cy * height + dy);
      if (isUsable(box)) reshape(state.chosen, box);
      draw();
    };
    return { move, end: done };
  }

  function moving(x, y) {
    state.chosen = smallestAt(draft.components, x, y);
    if (!state.chosen) return done(false);
    const [left, top] = boundsOf(state.chosen);
    const move = (dx, dy) => {
      const [nowLeft, nowTop] = boundsOf(state.chosen);
      shift(state.chosen, left + dx - nowLeft, top + dy - nowTop);
      draw();
    };
    return { move, end: done };
  }

  function drawing(x, y) {
    const move = (dx, dy) => {
      sketch = between(x, y, x + dx, y + dy);
      draw();
    };
    const end = () => {
      const box = sketch && isUsable(sketch) && sketch;
      sketch = null;
      if (!box) state.chosen = smallestAt(draft.components, x, y);
      else if (state.tool === "ignore" && state.chosen) (state.chosen.ignore ??= []).push({ box });
      else state.chosen = add(draft.components, box);
      done(Boolean(box));
    };
    return { move, end };
  }

  onDrag(overlay, (x, y, { dataset }) => {
    if (dataset.corner) return resizing(CORNERS[dataset.corner]);
    return state.tool === "move" ? moving(x, y) : drawing(x, y);
  });
  overlay.onkeydown = ({ key }) => {
    if (!state.chosen || !(key in ARROWS)) return true;
    shift(state.chosen, ...ARROWS[key]);
    done(true);
    return false;
  };
  const sheet = h(".scene.editor", h("img", { src: draft.imageUrl(draft.reference), alt: "Reference image" }), overlay);
  return { sheet, draw };
}

function shape(region) {
  if (region.polygon) return svg("polygon", { points: region.polygon.join(" ") });
  const [x, y, width, height] = region.box;
  const rounding = region.shape === "ellipse" ? { rx: width / 2, ry: height / 2 } : {};
  return svg("rect", { x: x - 0.5, y: y - 0.5, width, height, ...rounding });
}

function decorations(component) {
  const [x, y, width, height] = boundsOf(component);
  // A zero-length stroke keeps its size on screen at any zoom.
  const handles = CORNERS.map(([cx, cy], corner) =>
    svg("path.handle", { d: `M${x - 0.5 + cx * width},${y - 0.5 + cy * height}h0.001`, "data-corner": corner }));
  return [svg("text.label", { x: x + width / 2, y, dy: "-0.6em" }, component.name), handles];
}
