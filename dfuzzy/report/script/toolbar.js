// The bar at the top, with the levels and the edits, and the one that labels a selection.

import { chosenClusters, data, samples } from "./data.js";
import { button, choice, el, enable, fill, tidy, whole } from "./dom.js";
import {
  canRedo,
  canUndo,
  edit,
  editCount,
  edits,
  editsFile,
  nameOf,
  redo,
  undo,
} from "./edits.js";
import { editsFileName } from "./panels.js";
import { change, follow, select, view } from "./view.js";

export function download() {
  if (!editCount()) return;
  const file = new Blob([`${JSON.stringify(editsFile())}\n`], { type: "application/json" });
  const link = el("a", { href: URL.createObjectURL(file), download: editsFileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  change("panel", "edits");
}

export function toolbar() {
  const counts = data.levels.map(({ count }, at) => [
    at,
    `${count}${at === data.chosen ? " (chosen)" : ""}`,
  ]);
  const levels = choice("Number of clusters", counts, (level) => {
    view.spotlight = null;
    change("level", level);
  });
  const [back, on] = [
    button("Undo", undo, { title: "Ctrl+Z" }),
    button("Redo", redo, { title: "Ctrl+Shift+Z" }),
  ];
  const save = button("Download edits", download, { class: "main", title: "Ctrl+S" });
  const warning = el(
    "mark",
    { role: "alert" },
    "This browser cannot keep your edits: download them before you leave.",
  );
  follow(["level"], () => levels.show(view.level));
  follow(["edits"], () => {
    enable(back, canUndo());
    enable(on, canRedo());
    enable(save, editCount() > 0);
    warning.hidden = edits.isStored;
  });
  return el(
    "div",
    { class: "toolbar line", hidden: counts.length < 2 && !data.canName },
    counts.length > 1 && el("span", { class: "line" }, el("small", {}, "Level"), levels.element),
    data.canName && el("span", { class: "line end" }, warning, back, on, save),
  );
}

/**
 * `focus` goes to its field, for the selection or else the sample that is pointed at.
 * The focus comes back once they are labelled.
 */
export function labelBar() {
  const [count, known] = [el("b", { role: "status" }), el("datalist", { id: "labels" })];
  const text = el("input", {
    list: "labels",
    maxlength: 200,
    required: true,
    pattern: ".*\\S.*",
    placeholder: "Label (press L)",
    "aria-label": "Label of the selected samples",
  });
  const rows = () => [...view.selection].map((sample) => samples.row[sample]);
  let origin = null;

  function finish(label) {
    if (label !== null) edit("label", { rows: rows(), label });
    change("selection", new Set());
    origin?.focus({ preventScroll: true });
    origin = null;
  }

  function submit(event) {
    event.preventDefault();
    finish(tidy(text.value));
  }

  const unlabel = button("Remove labels", () => finish(""));
  const element = el(
    "form",
    { class: "labeller line", onsubmit: submit },
    count,
    text,
    known,
    el("button", { class: "main" }, "Label"),
    unlabel,
    button("Deselect", () => finish(null), { title: "Escape" }),
  );
  follow(["selection", "edits"], () => {
    element.hidden = !view.selection.size || !data.canDivide;
    count.textContent = `${whole(view.selection.size)} selected`;
    unlabel.hidden = !rows().some((row) => edits.examples.has(row));
  });
  follow(["edits"], () => {
    const labels = new Set([...edits.examples.values(), ...[...chosenClusters.keys()].map(nameOf)]);
    fill(
      known,
      [...labels].filter(Boolean).map((value) => el("option", { value })),
    );
  });
  return {
    element,
    focus() {
      if (!view.selection.size) select([view.pointed]);
      origin = document.activeElement;
      text.focus();
      text.select();
    },
    cancel: () => finish(null),
  };
}
