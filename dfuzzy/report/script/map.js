// The map's controls: pointer, touch and keyboard.

import { everySample, samples } from "./data.js";
import { button, choice, el, fill, whole } from "./dom.js";
import { mapped, Plane } from "./plane.js";
import { sampleDetails } from "./samples.js";
import { change, follow, toggle, view } from "./view.js";

const STEP = 30; // pixels for each arrow key
const ZOOM_STEP = 1.5;
const CLICK_SLACK = 4;
const KEYS =
  "Arrow keys move, + and − zoom, 0 resets, Enter selects the ringed sample, and A all in view.";

export function mapPanel() {
  const canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": `Map. ${KEYS}` });
  const plane = new Plane(canvas);
  const tooltip = el("div", { class: "tooltip", role: "status", hidden: true });
  const ring = el("div", { class: "ring", hidden: true });
  const lasso = el("div", { class: "lasso", hidden: true });
  const tools = choice(
    "What dragging does",
    [
      ["move", "Move"],
      ["select", "Select"],
    ],
    useTool,
  );
  const pointers = new Map();
  let [tool, loop, travel, pointed] = [null, null, 0, null];

  function useTool(chosen) {
    tool = chosen;
    tools.show(tool);
    canvas.dataset.tool = tool;
  }

  /** Ring a sample, and perhaps say what it is, on the side with more room. */
  function pointAt(sample, isDetailed) {
    const { width, height, pixelOf } = plane.frame();
    pointed = samples.place[sample] ? sample : null;
    ring.hidden = pointed === null;
    tooltip.hidden = ring.hidden || !isDetailed;
    if (ring.hidden) return;
    const [x, y] = pixelOf(sample);
    Object.assign(ring.style, { left: `${x}px`, top: `${y}px` });
    if (!isDetailed) return;
    fill(tooltip, sampleDetails(sample));
    const beside = (at, size, room) =>
      `${Math.max(0, Math.min(at > room / 2 ? at - size - 16 : at + 16, room - size))}px`;
    tooltip.style.left = beside(x, tooltip.offsetWidth, width);
    tooltip.style.top = beside(y, tooltip.offsetHeight, height);
  }

  function selectRegion(some, isAdded = false) {
    change("selection", new Set([...(isAdded ? view.selection : []), ...some]));
    if (some.length) change("panel", "selection");
  }

  const selectVisible = () => selectRegion(plane.visible().map(({ sample }) => sample));
  const pixelOf = (event) => [event.offsetX, event.offsetY];
  const spread = () => {
    const [[x0, y0], [x1, y1]] = pointers.values();
    return { length: Math.hypot(x1 - x0, y1 - y0) || 1, middle: [(x0 + x1) / 2, (y0 + y1) / 2] };
  };

  function drag(event) {
    const [[x0, y0], [x, y]] = [pointers.get(event.pointerId), pixelOf(event)];
    const before = pointers.size === 2 && spread();
    pointers.set(event.pointerId, [x, y]);
    travel += Math.hypot(x - x0, y - y0);
    if (loop) {
      loop.push([x, y]);
      lasso.hidden = false;
      lasso.style.clipPath = `polygon(evenodd, ${loop.map(([a, b]) => `${a}px ${b}px`).join()})`;
      return;
    }
    if (before) plane.zoomBy(spread().length / before.length, before.middle);
    plane.pan((x - x0) / pointers.size, (y - y0) / pointers.size);
  }

  function release(event) {
    if (!pointers.delete(event.pointerId)) return;
    if (event.type === "pointerup" && travel < CLICK_SLACK) {
      pointAt(plane.sampleAt(pixelOf(event)), true);
      if (pointed !== null) toggle(pointed);
    } else if (event.type === "pointerup" && loop) {
      selectRegion(plane.inside(loop), event.ctrlKey || event.metaKey);
    }
    [loop, lasso.hidden] = [null, true];
  }

  const zoom = (factor) => () => {
    plane.zoomBy(factor);
    pointAt(null);
  };
  const keys = {
    ArrowLeft: () => plane.pan(STEP, 0),
    ArrowRight: () => plane.pan(-STEP, 0),
    ArrowUp: () => plane.pan(0, STEP),
    ArrowDown: () => plane.pan(0, -STEP),
    "+": zoom(ZOOM_STEP),
    "=": zoom(ZOOM_STEP),
    "-": zoom(1 / ZOOM_STEP),
    0: () => plane.reset(),
    a: selectVisible,
  };
  const listeners = {
    pointerdown(event) {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, pixelOf(event));
      const isAlone = pointers.size === 1;
      loop = isAlone && (tool === "select" || event.shiftKey) ? [pixelOf(event)] : null;
      travel = isAlone ? 0 : Infinity;
      pointAt(null);
    },
    pointermove(event) {
      if (pointers.has(event.pointerId)) drag(event);
      else pointAt(plane.sampleAt(pixelOf(event)), true);
    },
    pointerup: release,
    pointercancel: release,
    pointerleave: (event) => event.pointerType === "touch" || pointAt(null),
    blur: () => pointAt(null),
    wheel(event) {
      if (plane.zoom === 1 && event.deltaY > 0) return; // the page scrolls on
      event.preventDefault();
      plane.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.003)), pixelOf(event));
      pointAt(null);
    },
    keydown(event) {
      const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (key === "Enter" && pointed !== null) toggle(pointed);
      if (!Object.hasOwn(keys, key)) return;
      event.preventDefault();
      keys[key]();
      plane.pictured = [];
      pointAt(plane.sampleAt([canvas.clientWidth / 2, canvas.clientHeight / 2], Infinity), true);
    },
  };
  for (const [name, listener] of Object.entries(listeners)) {
    canvas.addEventListener(name, listener, { passive: false });
  }
  new ResizeObserver(() => plane.redraw()).observe(canvas);
  follow(["level", "edits", "selection", "spotlight"], () => plane.redraw());
  follow(["pointed"], () => pointAt(view.pointed, false));
  useTool("move");

  const controls = el(
    "div",
    { class: "line" },
    tools.element,
    button("Select in view", selectVisible),
    el(
      "span",
      { class: "choice end" },
      button("+", zoom(ZOOM_STEP), { "aria-label": "Zoom in" }),
      button("−", zoom(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
      button("Reset", () => plane.reset()),
    ),
  );
  const hint = el(
    "small",
    { class: "hint" },
    el(
      "span",
      {},
      mapped.length < everySample.length && `${whole(mapped.length)} samples are on the map. `,
      "Similar samples lie close, and faint ones are in doubt. Scroll to zoom; Shift-drag selects.",
    ),
    el("span", {}, KEYS),
  );
  return [controls, el("div", { class: "map" }, canvas, lasso, ring, tooltip), hint];
}
