// What the user is looking at. Each change is an event of the document, by the same name.

import { data } from "./data.js";
import { groupOf, nameOf } from "./edits.js";

export const view = {
  level: data.chosen,
  panel: "clusters",
  selection: new Set(),
  /** The cluster that stands out on the map, or null. */
  spotlight: null,
  /** The sample under the pointer or the focus in a list, or null. */
  pointed: null,
};

export function change(name, value) {
  view[name] = value;
  document.dispatchEvent(new Event(name));
}

/** Call `show` now, and after each of these changes. */
export function follow(names, show) {
  for (const name of names) document.addEventListener(name, show);
  show();
}

export function select(some, isSelected = true) {
  for (const sample of some) {
    if (isSelected) view.selection.add(sample);
    else view.selection.delete(sample);
  }
  change("selection", view.selection);
}

export function toggle(sample) {
  select([sample], !view.selection.has(sample));
}

/** Merged clusters have one colour. */
export function colourOf(cluster, level = view.level) {
  const first = level === data.chosen ? groupOf(cluster)[0] : cluster;
  return data.colours[first % data.colours.length];
}

/** A cluster's number, and its name if it has one. */
export function titleOf(cluster, level = view.level) {
  const name = level === data.chosen ? nameOf(cluster) : "";
  if (!name) return `${cluster}`;
  return /^\d/.test(name) ? `${cluster} “${name}”` : `${cluster} ${name}`;
}
