// The user's corrections: a log of steps, of which the first `done` count, kept in the browser.

import { chosenClusters, data } from "./data.js";

const storageKey = `dfuzzy-edits:${data.result ?? data.fingerprint}`;
let log = { steps: [], done: 0 };

/** What the steps come to. `groups` has, for each merged cluster, all of its group in order. */
export const edits = {
  names: new Map(),
  groups: new Map(),
  split: new Set(),
  examples: new Map(),
  isStored: true,
};

export function nameOf(cluster) {
  return edits.names.get(cluster) ?? chosenClusters.get(cluster)?.name ?? "";
}

export function groupOf(cluster) {
  return edits.groups.get(cluster) ?? [cluster];
}

function setName(cluster, name) {
  if (name && name !== chosenClusters.get(cluster).name) edits.names.set(cluster, name);
  else edits.names.delete(cluster);
}

function setGroup(group) {
  for (const cluster of group) {
    if (group.length > 1) edits.groups.set(cluster, group);
    else edits.groups.delete(cluster);
  }
}

/** A group has one name, by choice that of the first cluster, and none of it is split. */
function unite(clusters) {
  const group = [...new Set(clusters.flatMap(groupOf))].sort((a, b) => a - b);
  const name = clusters.map(nameOf).find(Boolean);
  setGroup(group);
  for (const cluster of group) {
    setName(cluster, name);
    if (group.length > 1) edits.split.delete(cluster);
  }
}

const effects = {
  name({ cluster, name }) {
    for (const member of groupOf(cluster)) setName(member, name);
    const wanted = nameOf(cluster);
    if (wanted) unite([...chosenClusters.keys()].filter((other) => nameOf(other) === wanted));
  },
  merge: ({ clusters }) => unite(clusters),
  unmerge({ cluster }) {
    const others = groupOf(cluster).filter((other) => other !== cluster);
    setGroup(others);
    setGroup([cluster]);
    // A shared name would merge them again, so it stays with the side that had it first.
    const isOwn = !edits.names.has(cluster) && nameOf(cluster);
    for (const member of isOwn ? others : [cluster]) edits.names.delete(member);
  },
  split({ cluster }) {
    if (!edits.split.delete(cluster) && !edits.groups.has(cluster)) edits.split.add(cluster);
  },
  label({ rows, label }) {
    for (const row of rows) {
      if (label) edits.examples.set(row, label);
      else edits.examples.delete(row);
    }
  },
  clear() {
    for (const part of ["names", "groups", "split", "examples"]) edits[part].clear();
  },
};

function replay() {
  effects.clear();
  for (const step of log.steps.slice(0, log.done)) effects[step.kind](step);
}

function moveTo(steps, done) {
  log = { steps, done };
  replay();
  try {
    localStorage.setItem(storageKey, JSON.stringify(log));
    edits.isStored = true;
  } catch {
    edits.isStored = false;
  }
  document.dispatchEvent(new Event("edits"));
}

/** Take one step, such as `edit("split", { cluster: 3 })`. */
export function edit(kind, details = {}) {
  moveTo([...log.steps.slice(0, log.done), { kind, ...details }], log.done + 1);
}

export const canUndo = () => log.done > 0;
export const canRedo = () => log.done < log.steps.length;

export function undo() {
  if (canUndo()) moveTo(log.steps, log.done - 1);
}

export function redo() {
  if (canRedo()) moveTo(log.steps, log.done + 1);
}

/** Take up the stored steps: after a reload, or when another tab has added to them. */
export function restore(event) {
  if (event && event.key !== storageKey) return;
  try {
    log = JSON.parse(localStorage.getItem(storageKey)) ?? { steps: [], done: 0 };
    replay();
  } catch {
    log = { steps: [], done: 0 };
    replay();
  }
  document.dispatchEvent(new Event("edits"));
}

/** The file that `dfuzzy refine` applies. */
export function editsFile() {
  return {
    format: "dfuzzy-edits",
    version: 1,
    fingerprint: data.fingerprint,
    n_samples: data.count,
    names: Object.fromEntries(edits.names),
    merge: [...new Set(edits.groups.values())],
    split: [...edits.split].sort((a, b) => a - b),
    examples: [...edits.examples].sort(([a], [b]) => a - b).map(([row, label]) => ({ row, label })),
  };
}

/** The same edits as a call, for a model in memory. */
export function editsCall() {
  const { merge, split } = editsFile();
  const dict = (pairs) =>
    `{${[...pairs].map(([key, text]) => `${key}: ${JSON.stringify(text)}`).join(", ")}}`;
  const parts = [
    edits.names.size && `names=${dict(edits.names)}`,
    merge.length && `merge=${JSON.stringify(merge)}`,
    split.length && `split=${JSON.stringify(split)}`,
    edits.examples.size && `examples=${dict(edits.examples)}`,
  ];
  return `better = model.refine(${parts.filter(Boolean).join(", ")})`;
}

export function editCount() {
  const merges = new Set(edits.groups.values()).size;
  return edits.names.size + merges + edits.split.size + edits.examples.size;
}
