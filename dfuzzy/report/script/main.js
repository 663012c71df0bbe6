// Puts the page together.

import { clustersPanel } from "./cards.js";
import { data } from "./data.js";
import { choice, el, fill, whole } from "./dom.js";
import { editCount, redo, restore, undo } from "./edits.js";
import { mapPanel } from "./map.js";
import {
  editsPanel,
  extremesPanel,
  legend,
  newGroupsPanel,
  selectionPanel,
  suggestedPanel,
} from "./panels.js";
import { mapped } from "./plane.js";
import { download, labelBar, toolbar } from "./toolbar.js";
import { change, follow, view } from "./view.js";

/** The panels, of which one shows, under their tabs. */
function tabbed(clusters) {
  const panels = {};
  const tabs = [
    ["clusters", "Clusters"],
    data.newGroups.length && ["new", "New"],
    data.suggested.length && ["suggested", "Suggested"],
    data.levels[data.chosen].count > 1 && ["doubtful", "Doubtful"],
    ["strange", "Strangest"],
    ["selection", "Selected"],
    data.canName && ["edits", "Edits"],
  ].filter(Boolean);
  const bar = choice("Panel", tabs, (name) => change("panel", name));
  const element = el("div", { class: "panels" });
  // This listens before the panels do, as they measure themselves once they show.
  document.addEventListener("panel", () => {
    show();
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
  });
  Object.assign(panels, {
    clusters: clusters.element,
    new: newGroupsPanel(),
    suggested: suggestedPanel(),
    doubtful: extremesPanel(
      "doubtful",
      "The samples that are most evenly torn between two clusters.",
      ["doubtful", "sure"],
    ),
    strange: extremesPanel(
      "strange",
      `By outlier score. The median fitted sample scores 0, and above ${data.strongOutlier} is a strong outlier.`,
      ["strange", "usual"],
    ),
    selection: selectionPanel(),
    edits: editsPanel(),
  });

  function show() {
    bar.show(view.panel);
    for (const [name, panel] of Object.entries(panels)) panel.hidden = name !== view.panel;
  }
  show();
  follow(["selection", "edits"], () => {
    const counts = { selection: view.selection.size, edits: editCount() };
    for (const [at, [name, text]] of tabs.entries()) {
      fill(bar.buttons[at], text, counts[name] > 0 && el("small", {}, ` ${whole(counts[name])}`));
    }
  });
  bar.element.className = "tabs";
  return fill(element, bar.element, Object.values(panels));
}

function shortcut(event, labeller) {
  const key = event.key?.toLowerCase();
  const isTyping = event.target.matches?.("select, input:not([type=range])");
  if (key === "escape" && view.selection.size) labeller.cancel();
  if (isTyping || event.altKey) return;
  const actions =
    event.ctrlKey || event.metaKey
      ? { z: event.shiftKey ? redo : undo, y: redo, s: editCount() && download }
      : { l: data.canDivide && (view.selection.size || view.pointed !== null) && labeller.focus };
  if (Object.hasOwn(actions, key) && actions[key]) {
    event.preventDefault();
    actions[key]();
  }
}

function main() {
  restore();
  const [clusters, labeller] = [clustersPanel(), labelBar()];
  const side = el("aside", {}, mapped.length > 0 && mapPanel(), legend(clusters.reveal));
  const room = el(
    "div",
    { class: mapped.length ? "room" : "room unmapped" },
    side,
    tabbed(clusters),
  );
  fill(document.getElementById("app"), toolbar(), room, labeller.element);
  clusters.start();
  document.addEventListener("keydown", (event) => shortcut(event, labeller));
  addEventListener("storage", restore);
}

main();
