// The panels beside the map, other than the clusters', and the legend under it.

import { data, everySample, membersAt, orders, sampleName, samples, samplesOf } from "./data.js";
import { button, dot, el, fill, many, percent } from "./dom.js";
import { edit, editCount, edits, editsCall, editsFile } from "./edits.js";
import { pager } from "./pager.js";
import { change, colourOf, follow, titleOf, view } from "./view.js";

const PANEL_LINES = 7;
const MOST_CHIPS = 200;
const MOST_PARTS = 8;

export const editsFileName = `${data.name.replace(/\.zarr$/, "")}-edits.json`;

/** A button for each cluster, which leads to its card. */
export function legend(reveal) {
  const element = el("nav", { class: "legend", "aria-label": "Clusters" });
  const chip = ({ number, size }) =>
    button(
      [
        dot(colourOf(number)),
        el("span", {}, titleOf(number)),
        el("small", {}, percent(size / data.count)),
      ],
      () => reveal(number),
      {
        tabindex: -1, // the cards themselves are the stops for Tab
        onpointerenter: () => change("spotlight", number),
        onpointerleave: () => change("spotlight", null),
      },
    );
  follow(["level", "edits"], () =>
    fill(element, data.levels[view.level].clusters.slice(0, MOST_CHIPS).map(chip)),
  );
  return element;
}

/** Samples of any clusters. They are listed when the `panel` is first opened. */
function listing(panel, explanation, find, settings = {}) {
  const pages = pager(`${panel} samples`);
  let isListed = false;
  follow(["edits", "selection", "level"], pages.refresh);
  document.addEventListener("panel", () => {
    if (view.panel !== panel || isListed) return;
    isListed = true;
    pages.show(find(), { lines: PANEL_LINES, isMixed: true, ...settings });
  });
  return [el("p", {}, explanation), pages.element];
}

/** The samples of all clusters in one order. */
export function extremesPanel(order, explanation, ends) {
  const find = () => orders[order](everySample);
  return el("section", {}, listing(order, explanation, find, { order, ends }));
}

export function suggestedPanel() {
  const progress = el("span", { role: "status" });
  follow(["edits"], () => {
    const done = data.suggested.filter((row) => edits.examples.has(row)).length;
    progress.textContent = `${done} of ${data.suggested.length} are labelled.`;
  });
  const explanation = "The samples whose labels would teach the most, the best first. ";
  return el(
    "section",
    {},
    listing("suggested", [explanation, progress], () => samplesOf(data.suggested)),
  );
}

export function newGroupsPanel() {
  const group = ({ size, rows }, number) => {
    const some = samplesOf(rows);
    const drawn = some.length < size ? `, of which ${some.length} are here` : "";
    const explanation = `New group ${number} has ${many(size, "sample")}${drawn}. Each went to the nearest known cluster.`;
    return listing("new", explanation, () => some, { lines: 3 });
  };
  return el("section", {}, data.newGroups.map(group));
}

function matches(sample, words) {
  const texts = [sampleName(sample), ...(samples.cells?.[sample] ?? [])];
  return texts.some((text) => text.toLowerCase().includes(words));
}

/** The selected samples. One that is clicked off stays listed, so that it can be clicked on again. */
export function selectionPanel() {
  const [summary, pages] = [el("p"), pager("the selection")];
  const words = el("input", {
    type: "search",
    "aria-label": "Find samples",
    placeholder: data.columns ? "Find samples by name or content" : "Find samples by name",
  });
  let [listed, isFruitless] = [new Set(), false];

  function find(event) {
    event.preventDefault();
    const wanted = words.value.trim().toLowerCase();
    const found = everySample.filter((sample) => wanted && matches(sample, wanted));
    isFruitless = !found.length;
    change("selection", new Set(found));
    isFruitless = false;
  }

  function show(event) {
    if (view.panel !== "selection") return;
    const chosen = [...view.selection].sort((a, b) => a - b);
    const isWithin =
      pages.element.contains(document.activeElement) && chosen.every((one) => listed.has(one));
    if (event?.type === "panel" || (event?.type === "selection" && !isWithin)) {
      listed = new Set(chosen);
      pages.show(chosen, { lines: PANEL_LINES, isMixed: true });
    }
    pages.refresh();
    const parts = [...membersAt(view.level, chosen)].sort(([, a], [, b]) => b.length - a.length);
    const part = ([cluster, members]) =>
      el(
        "span",
        { class: "part" },
        dot(colourOf(cluster)),
        `${titleOf(cluster)}: ${percent(members.length / chosen.length)}`,
      );
    const empty = isFruitless
      ? "No sample on this page matches."
      : `Click samples, or select a region of the map${data.canDivide ? ", to label them" : ""}.`;
    fill(
      summary,
      chosen.length ? [many(chosen.length, "sample"), parts.slice(0, MOST_PARTS).map(part)] : empty,
    );
  }
  follow(["panel", "selection", "edits", "level"], show);
  const form = el("form", { class: "line", onsubmit: find }, words, el("button", {}, "Find"));
  return el("section", {}, form, summary, pages.element);
}

/** Some viewers of notebooks allow no downloads. */
function asText() {
  const text = el("textarea", { readonly: true, "aria-label": "The file of edits" });
  const show = () => fill(text, JSON.stringify(editsFile()));
  return el("details", { ontoggle: show }, el("summary", {}, "Show the file, to copy it"), text);
}

/** Every edit, each with a button that takes it back. */
export function editsPanel() {
  const element = el("section", { tabindex: -1 });
  const line = (text, ...buttons) => el("li", { class: "line" }, el("span", {}, text), buttons);
  const remove = (text, kind, details) =>
    button(text, () => {
      edit(kind, details);
      element.focus();
    });

  function showRows(rows) {
    change("selection", new Set(samplesOf(rows)));
    change("panel", "selection");
  }

  function lines() {
    const labelled = new Map();
    for (const [row, label] of edits.examples) {
      if (!labelled.has(label)) labelled.set(label, []);
      labelled.get(label).push(row);
    }
    return [
      [...edits.names].map(([cluster, name]) =>
        line(`Name ${cluster} “${name}”`, remove("Remove", "name", { cluster, name: "" })),
      ),
      [...new Set(edits.groups.values())].map((group) =>
        line(
          `Merge ${group.join(", ")}`,
          group.map((cluster) => remove(`Take out ${cluster}`, "unmerge", { cluster })),
        ),
      ),
      [...edits.split].map((cluster) =>
        line(`Split ${titleOf(cluster, data.chosen)}`, remove("Remove", "split", { cluster })),
      ),
      [...labelled].map(([label, rows]) =>
        line(
          `Label ${many(rows.length, "sample")} “${label}”`,
          button("Show", () => showRows(rows)),
          remove("Remove", "label", { rows, label: "" }),
        ),
      ),
    ];
  }

  const advice = data.canDivide
    ? "Name, merge or split clusters, or select samples and label them. A label spreads to similar samples, and clusters with one name are merged."
    : "Name or merge clusters. Those with one name are merged. Splits and labels need the graph that a fit of the default method keeps.";
  const applying = () =>
    data.result
      ? ["download and apply them", `dfuzzy refine ${data.name} ${editsFileName} -o refined.zarr`]
      : ["run this, or give dfuzzy refine the downloaded file", editsCall()];
  follow(["edits"], () => {
    const [how, command] = applying();
    fill(
      element,
      editCount()
        ? [el("ul", { class: "edits" }, lines()), remove("Remove all", "clear")]
        : el("p", {}, advice),
      el("p", {}, `Edits stay in this browser. They change the clusters once you ${how}:`),
      el("pre", {}, command),
      editCount() > 0 && asText(),
    );
  });
  return element;
}
