// The clusters of a level: for each, what sets it apart, its samples, and its edits.

import { chosenClusters, data, membersAt, orders } from "./data.js";
import { button, choice, dot, el, fill, many, percent, tidy, whole } from "./dom.js";
import { edit, edits, groupOf, nameOf } from "./edits.js";
import { pager } from "./pager.js";
import { change, colourOf, follow, titleOf, view } from "./view.js";

const CARDS_AT_ONCE = 20;
const SHOWN_TRAITS = 6;
const LISTINGS = {
  random: { text: "Random", lines: 1 },
  typical: { text: "Typical to doubtful", lines: 3, ends: ["typical", "doubtful"] },
  strange: { text: "Strangest", lines: 2, ends: ["strange", "usual"] },
};

function traitsOf({ traits, summary }) {
  if (!data.described) return el("p", {}, summary);
  const words = traits.filter((trait) => trait.word);
  const others = traits.filter((trait) => !trait.word).slice(0, SHOWN_TRAITS);
  const line = ({ strength, text }) =>
    el(
      "li",
      {},
      el("i", { style: `--strength:${100 * strength}%`, title: `Strength ${strength}` }),
      el("span", {}, text),
    );
  return [
    others.length > 0 && el("ul", { class: "traits" }, others.map(line)),
    words.length > 0 &&
      el(
        "ul",
        { class: "words" },
        words.map(({ word, text }) => el("li", { title: text }, word)),
      ),
    !traits.length && el("p", {}, "No one column or word sets this cluster apart."),
  ];
}

function factsOf(cluster) {
  const chosenTitle = (number) => titleOf(number, data.chosen);
  const parts = cluster.parts?.map(
    ([number, share]) => `${chosenTitle(number)} (${percent(share)})`,
  );
  return [
    `${many(cluster.size, "sample")} (${percent(cluster.size / data.count)})`,
    cluster.membership !== undefined && `membership ${cluster.membership.toFixed(2)}`,
    Number.isFinite(cluster.stability) && `stability ${cluster.stability.toFixed(2)}`,
    Number.isFinite(cluster.rival) && `runner-up ${chosenTitle(cluster.rival)}`,
    parts?.length && `from chosen cluster${parts.length > 1 ? "s" : ""} ${parts.join(", ")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** The controls that name, merge and split a cluster of the chosen level. */
function editor({ number, rival, name: givenName }) {
  const name = el("input", {
    class: "name",
    placeholder: givenName || "Give it a name",
    maxlength: 200,
    "aria-label": `Name of cluster ${number}`,
    onchange() {
      if (tidy(name.value) !== nameOf(number))
        edit("name", { cluster: number, name: tidy(name.value) });
    },
  });
  // The full list is made only when it is wanted, as there may be thousands.
  const partner = el("select", {
    "aria-label": `Cluster to merge ${number} with`,
    onfocus: () => listPartners(Infinity),
    onpointerdown: () => listPartners(Infinity),
  });
  const merging = el(
    "span",
    { class: "joined" },
    button("Merge with", () => edit("merge", { clusters: [Number(partner.value), number] })),
    partner,
  );
  const split = button("Split", () => edit("split", { cluster: number }), {
    title: "Mark this cluster to be split",
  });
  const unmerge = button("Unmerge", () => {
    edit("unmerge", { cluster: number });
    (data.canDivide ? split : partner).focus();
  });
  const state = el("mark");

  function listPartners(most) {
    const others = [...chosenClusters.keys()].filter((other) => !groupOf(number).includes(other));
    const wanted = [partner.value ? Number(partner.value) : null, rival, others[0]];
    const chosen = wanted.find((other) => others.includes(other));
    const listed = others.filter((other, at) => at < most || other === chosen);
    fill(
      partner,
      listed.map((value) => el("option", { value }, titleOf(value))),
    );
    partner.value = chosen;
    merging.hidden = !others.length;
  }

  function refresh() {
    const others = groupOf(number).filter((other) => other !== number);
    name.value = nameOf(number);
    listPartners(document.activeElement === partner ? Infinity : 0);
    [split.hidden, unmerge.hidden] = [others.length > 0 || !data.canDivide, !others.length];
    split.setAttribute("aria-pressed", edits.split.has(number));
    state.hidden = !others.length && !edits.split.has(number);
    state.textContent = others.length ? `merged with ${others.join(", ")}` : "to be split";
  }
  return { name, state, actions: [merging, unmerge, split], refresh };
}

function card(cluster, members) {
  const { number } = cluster;
  const editing = view.level === data.chosen && data.canName ? editor(cluster) : null;
  const pages = pager(`cluster ${number}`);
  const texts = Object.entries(LISTINGS).map(([order, { text }]) => [order, text]);
  const listing = choice("Which samples", texts, list);
  const [heading, facts] = [el("h3"), el("p")];
  const element = el(
    "article",
    {
      tabindex: -1,
      "aria-label": `Cluster ${number}`,
      onpointerenter: () => change("spotlight", number),
      onpointerleave: () => change("spotlight", null),
      onfocusin: () => change("spotlight", number),
      onfocusout: () => change("spotlight", null),
    },
    el("div", { class: "line" }, heading, editing?.name, editing?.state),
    facts,
    traitsOf(cluster),
    el(
      "div",
      { class: "line" },
      listing.element,
      el(
        "span",
        { class: "line end" },
        button("Select all", () => change("selection", new Set(members))),
        editing?.actions,
      ),
    ),
    pages.element,
  );

  function list(order) {
    const leading = cluster.traits.map((trait) => trait.column);
    listing.show(order);
    pages.show(orders[order](members), { ...LISTINGS[order], order, leading });
  }

  function refresh() {
    fill(heading, dot(colourOf(number)), `Cluster ${editing ? number : titleOf(number)}`);
    facts.textContent = factsOf(cluster);
    editing?.refresh();
    pages.refresh();
  }
  return { element, number, list, refresh, refreshSamples: pages.refresh };
}

/** The cards, a few at a time. `reveal` brings one cluster's into view. */
export function clustersPanel() {
  const [note, holder] = [el("p"), el("div")];
  const more = button("", () => add(waiting().slice(0, CARDS_AT_ONCE))[0].element.focus());
  const cards = new Map();
  let members;

  const waiting = () => data.levels[view.level].clusters.filter(({ number }) => !cards.has(number));

  function add(clusters) {
    const added = clusters.map((cluster) => card(cluster, members.get(cluster.number) ?? []));
    for (const each of added) {
      const later = [...cards.keys()].filter((number) => number > each.number);
      holder.insertBefore(each.element, cards.get(Math.min(...later))?.element ?? null);
      cards.set(each.number, each);
      each.list("random");
      each.refresh();
    }
    more.hidden = !waiting().length;
    more.textContent = `Show more (${whole(waiting().length)} left)`;
    return added;
  }

  function start() {
    const { count, clusters } = data.levels[view.level];
    members = membersAt(view.level);
    cards.clear();
    fill(holder);
    fill(
      note,
      view.level !== data.chosen &&
        data.canDivide &&
        `This level is for looking and for labelling samples. Names, merges and splits apply to the ${data.levels[data.chosen].count} chosen clusters. `,
      clusters.length < count &&
        `Of ${whole(count)} clusters, the ${whole(clusters.length)} largest are here. `,
      data.described &&
        `Each cluster is set against the rest, in ${data.described < data.count ? "a draw of" : "all"} ${many(data.described, "sample")}.`,
    );
    add(clusters.slice(0, CARDS_AT_ONCE));
  }

  return {
    element: el("section", {}, note, holder, more),
    start() {
      follow(["level"], start);
      follow(["edits"], () => {
        for (const each of cards.values()) each.refresh();
      });
      follow(["selection"], () => {
        for (const each of cards.values()) each.refreshSamples();
      });
    },
    reveal(number) {
      change("panel", "clusters");
      add(waiting().filter((cluster) => cluster.number === number));
      cards.get(number)?.element.scrollIntoView({ block: "start" });
      cards.get(number)?.element.focus({ preventScroll: true });
    },
  };
}
