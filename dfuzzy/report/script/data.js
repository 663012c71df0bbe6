// What the page holds. A sample is known by its place in the arrays of `samples`.

export const data = JSON.parse(document.getElementById("contents").textContent);
export const samples = data.samples;
export const everySample = samples.row.map((_, at) => at);
const sampleOfRow = new Map(samples.row.map((row, at) => [row, at]));

/** The samples of those of these rows that the page holds. */
export function samplesOf(rows) {
  return rows.filter((row) => sampleOfRow.has(row)).map((row) => sampleOfRow.get(row));
}

/** The clusters that can be edited, by number. */
export const chosenClusters = new Map(
  data.levels[data.chosen].clusters.map((cluster) => [cluster.number, cluster]),
);

export function clusterOf(sample, level = data.chosen) {
  return samples.labels[sample][level];
}

export function sampleName(sample) {
  return samples.id?.[sample] ?? `row ${samples.row[sample]}`;
}

export function pictureOf(sample) {
  return `data:image/${data.pictures.kind};base64,${samples.picture[sample]}`;
}

/** By how much a sample's cluster leads its runner-up, from 0 to 1. */
export function marginOf(sample) {
  return (samples.membership[sample] - samples.second[sample]) / 1000;
}

/** The samples of each cluster at a level. */
export function membersAt(level, among = everySample) {
  const members = new Map();
  for (const sample of among) {
    const cluster = clusterOf(sample, level);
    if (members.has(cluster)) members.get(cluster).push(sample);
    else members.set(cluster, [sample]);
  }
  return members;
}

const strangerFirst = (a, b) => samples.outlier[b] - samples.outlier[a];
const roughMargin = (sample) => Math.round(100 * marginOf(sample));

/** Ways to order some samples, which come in the page's own, random order. */
export const orders = {
  random(some) {
    const drawn = some.filter((sample) => sample < data.randomCount);
    return drawn.length ? drawn : some;
  },
  // Many are all but certain. Of those, the least strange are the typical ones.
  typical: (some) =>
    [...some].sort((a, b) => roughMargin(b) - roughMargin(a) || strangerFirst(b, a)),
  doubtful: (some) => [...some].sort((a, b) => marginOf(a) - marginOf(b)),
  strange: (some) => [...some].sort(strangerFirst),
};
