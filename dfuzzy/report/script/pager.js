// A long list of samples, a page at a time.

import { button, el, enable, fill, whole } from "./dom.js";
import { isTiled, sampleList, tileSide } from "./samples.js";

const TILE_GAP = 4;
const FEWEST_TILES = 10;
const TABLE_ROWS_A_LINE = 3;

/** `show` takes the samples, and settings: `lines` of tiles, and the names of the two `ends`. */
export function pager(label) {
  const body = el("div", { class: "page" });
  const slider = el("input", {
    type: "range",
    min: 0,
    "aria-label": `Page of ${label}`,
    oninput: () => turnTo(slider.valueAsNumber),
  });
  const [back, on] = [
    button("‹", () => turnTo(page - 1), { "aria-label": "Previous page" }),
    button("›", () => turnTo(page + 1), { "aria-label": "Next page" }),
  ];
  const [first, last, range] = [el("small"), el("small"), el("small", { class: "range" })];
  const controls = el("div", { class: "pager" }, back, first, slider, last, on, range);
  let [some, settings, page, size, list] = [[], null, 0, 0, null];

  function pageSize() {
    if (!isTiled) return Math.max(5, TABLE_ROWS_A_LINE * settings.lines);
    const across = Math.max(1, Math.floor((body.clientWidth + TILE_GAP) / (tileSide + TILE_GAP)));
    return across * Math.max(settings.lines, Math.ceil(FEWEST_TILES / across - 0.5));
  }

  function turnTo(wanted) {
    size = pageSize();
    const count = Math.max(1, Math.ceil(some.length / size));
    page = Math.max(0, Math.min(wanted, count - 1));
    const start = Math.max(0, Math.min(page * size, some.length - size)); // the last page is full too
    const shown = some.slice(start, start + size);
    const scrolled = list?.element.scrollLeft;
    list = shown.length ? sampleList(shown, settings) : null;
    // The controls stay under the pointer when a page is shorter than the one before.
    body.style.minHeight = page ? `${body.offsetHeight}px` : "";
    fill(body, list?.element);
    if (scrolled && list) list.element.scrollLeft = scrolled;
    controls.hidden = count === 1;
    Object.assign(slider, { max: count - 1, value: page });
    range.textContent = `${whole(start + 1)}–${whole(start + shown.length)} of ${whole(some.length)}`;
    slider.setAttribute("aria-valuetext", range.textContent);
    enable(back, page > 0);
    enable(on, page < count - 1);
  }

  new ResizeObserver(() => {
    if (!settings || !body.clientWidth || pageSize() === size) return;
    requestAnimationFrame(() => turnTo(Math.floor((page * size) / pageSize())));
  }).observe(body);

  return {
    element: el("div", {}, body, controls),
    show(samples, given) {
      [some, settings] = [samples, given];
      [first.textContent, last.textContent] = given.ends ?? ["", ""];
      turnTo(0);
    },
    refresh: () => list?.refresh(),
  };
}
