// Samples as tiles, texts or the rows of a table, which can be selected by pointer or keyboard.

import { clusterOf, data, pictureOf, sampleName, samples } from "./data.js";
import { dot, el, fill } from "./dom.js";
import { edits } from "./edits.js";
import { change, colourOf, select, titleOf, toggle, view } from "./view.js";

const HINTED_RUNNER_UP = 200; // thousandths of membership
const DETAILED_COLUMNS = 8;

export const isTiled = Boolean(data.pictures);
export const tileSide =
  isTiled && Math.max(data.pictures.width, data.pictures.height) > 48 ? 88 : 52;

const thousandths = (value) => (value / 1000).toFixed(2);
const chosenTitle = (cluster) => titleOf(cluster, data.chosen);

function picture(sample) {
  const isTiny = Math.max(data.pictures.width, data.pictures.height) <= 32;
  return el("img", {
    src: pictureOf(sample),
    alt: "",
    class: isTiny && "tiny",
    draggable: "false",
  });
}

function standing(sample) {
  const rival = samples.runnerUp[sample];
  const own = `${chosenTitle(clusterOf(sample))} (${thousandths(samples.membership[sample])})`;
  const other = `, or ${chosenTitle(rival)} (${thousandths(samples.second[sample])})`;
  return `Cluster ${own}${samples.second[sample] >= 5 ? other : ""}`;
}

/** All that is known of one sample, for a tooltip. */
export function sampleDetails(sample) {
  const label = edits.examples.get(samples.row[sample]);
  const cells = (data.columns ?? []).map((column, at) => [column, samples.cells[sample][at]]);
  const texts = cells.filter(([column]) => column.kind === "text");
  const others = cells.filter(([column]) => column.kind !== "text").slice(0, DETAILED_COLUMNS);
  return [
    isTiled && picture(sample),
    el("b", {}, sampleName(sample)),
    el("span", {}, standing(sample)),
    view.level !== data.chosen && el("span", {}, `At this level: ${clusterOf(sample, view.level)}`),
    el("span", {}, `Outlier score ${samples.outlier[sample].toFixed(1)}`),
    label && el("span", {}, `Labelled ${label}`),
    texts.map(([, text]) => el("q", {}, text)),
    others.map(([column, text]) => el("small", {}, `${column.name}: ${text}`)),
  ];
}

/** What is written by a sample: its label, or else what matters in this list. */
function caption(sample, { order, isMixed }) {
  const label = edits.examples.get(samples.row[sample]);
  if (label) return el("mark", {}, label);
  const cluster = clusterOf(sample, view.level);
  const mark = isMixed && dot(colourOf(cluster));
  if (order === "strange") return [mark, samples.outlier[sample].toFixed(1)];
  const isTorn = view.level === data.chosen && samples.second[sample] >= HINTED_RUNNER_UP;
  const rival = isTorn && `or ${titleOf(samples.runnerUp[sample])}`;
  return [mark, isMixed && `${titleOf(cluster)} `, rival];
}

function tiles(some) {
  const tile = (sample) =>
    el(
      "button",
      { type: "button", class: "tile", "data-sample": sample },
      picture(sample),
      el("span", { class: "caption" }),
    );
  return el("div", { class: "tiles", style: `--side:${tileSide}px` }, some.map(tile));
}

/** The columns that set a cluster apart come first, after any text. */
function rows(some, leading) {
  const rank = ({ place, kind }) =>
    kind === "text" ? -1 : leading.includes(place) ? leading.indexOf(place) : leading.length;
  const columns = (data.columns ?? [])
    .map((column, at) => ({ ...column, at }))
    .sort((a, b) => rank(a) - rank(b));
  const row = (sample) =>
    el(
      "tr",
      {},
      el("td", {}, el("button", { type: "button", "data-sample": sample }, sampleName(sample))),
      el("td", {}, thousandths(samples.membership[sample]), " ", el("span", { class: "caption" })),
      columns.map(({ at, kind }) => el("td", { class: kind }, samples.cells[sample][at])),
    );
  const headings = [
    el("th", {}, "Sample"),
    el("th", {}, "Membership"),
    columns.map(({ name, kind }) => el("th", { class: kind }, name)),
  ];
  const table = el(
    "table",
    {},
    el("thead", {}, el("tr", {}, headings)),
    el("tbody", {}, some.map(row)),
  );
  return el("div", { class: "table" }, table);
}

/** Some samples. The list is one stop for Tab, and the arrow keys move within it. */
export function sampleList(some, settings) {
  const element = isTiled ? tiles(some) : rows(some, settings.leading ?? []);
  const buttons = [...element.querySelectorAll("[data-sample]")];
  const holders = buttons.map((each) => each.closest("tr") ?? each);
  const placeOf = (event) => holders.findIndex((holder) => holder.contains(event.target));
  const point = (event) => change("pointed", some[placeOf(event)] ?? null);
  let last = null;

  function rove(place) {
    for (const [at, each] of buttons.entries()) each.tabIndex = at === place ? 0 : -1;
  }

  element.addEventListener("click", (event) => {
    const place = placeOf(event);
    if (place < 0) return;
    if (event.shiftKey && last !== null) {
      select(some.slice(Math.min(last, place), Math.max(last, place) + 1));
    } else {
      toggle(some[place]);
    }
    last = place;
  });
  element.addEventListener("keydown", (event) => {
    const across = isTiled ? buttons.filter((b) => b.offsetTop === buttons[0].offsetTop).length : 1;
    const steps = {
      ArrowUp: -across,
      ArrowDown: across,
      ...(isTiled && { ArrowLeft: -1, ArrowRight: 1 }),
    };
    if (!Object.hasOwn(steps, event.key)) return;
    event.preventDefault();
    buttons[placeOf(event) + steps[event.key]]?.focus();
  });
  element.addEventListener("focusin", (event) => {
    if (placeOf(event) >= 0) rove(placeOf(event));
    point(event);
  });
  element.addEventListener("pointerover", point);
  for (const name of ["pointerleave", "focusout"]) {
    element.addEventListener(name, () => change("pointed", null));
  }
  rove(0);

  function refresh() {
    for (const [at, sample] of some.entries()) {
      const label = edits.examples.get(samples.row[sample]);
      const words = `${sampleName(sample)}. ${standing(sample)}${label ? `. Labelled ${label}` : ""}`;
      buttons[at].setAttribute("aria-pressed", view.selection.has(sample));
      buttons[at].setAttribute("aria-label", words);
      buttons[at].title = words;
      fill(holders[at].querySelector(".caption"), caption(sample, settings));
    }
  }
  refresh();
  return { element, refresh };
}
