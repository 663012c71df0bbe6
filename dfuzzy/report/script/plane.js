// The map's canvas: where each sample lies on it, and how it is drawn.

import { clusterOf, data, everySample, marginOf, membersAt, pictureOf, samples } from "./data.js";
import { edits } from "./edits.js";
import { colourOf, titleOf, view } from "./view.js";

const MOST_ZOOM = 200;
const REACH = 14; // pixels from the pointer to a sample
const PICTURE_SIDE = 36;
const PICTURE_ZOOM = 3;
const MOST_PICTURES = 600;
const MOST_TITLES = 60;
const INK = "#1c2330";
const SELECTED_TINT = "#f59e0b99";

export const mapped = everySample.filter((sample) => samples.place?.[sample]);

export class Plane {
  constructor(canvas) {
    this.canvas = canvas;
    this.extent = [0, 1].map((axis) =>
      mapped.reduce((most, sample) => Math.max(most, samples.place[sample][axis]), 1),
    );
    this.pictures = new Map();
    this.middles = new Map();
    this.reset();
  }

  reset() {
    this.zoom = 1;
    this.centre = this.extent.map((length) => length / 2);
    this.redraw();
  }

  /** Pixels for each unit of the map, and the pixel of its origin. Its second axis points up. */
  frame() {
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const scale = 0.92 * this.zoom * Math.min(width / this.extent[0], height / this.extent[1]);
    const [left, bottom] = [
      width / 2 - scale * this.centre[0],
      height / 2 + scale * this.centre[1],
    ];
    const pixelOf = (sample) => [
      left + scale * samples.place[sample][0],
      bottom - scale * samples.place[sample][1],
    ];
    return { width, height, scale, left, bottom, pixelOf };
  }

  pan(across, down) {
    const { scale } = this.frame();
    const moved = [this.centre[0] - across / scale, this.centre[1] + down / scale];
    this.centre = moved.map((value, axis) => Math.max(0, Math.min(value, this.extent[axis])));
    this.redraw();
  }

  /** Zoom about a pixel, by default the middle one. */
  zoomBy(factor, pixel) {
    const { width, height } = this.frame();
    const [x, y] = pixel ?? [width / 2, height / 2];
    const zoom = Math.max(1, Math.min(this.zoom * factor, MOST_ZOOM));
    const growth = zoom / this.zoom - 1;
    this.zoom = zoom;
    this.pan((width / 2 - x) * growth, (height / 2 - y) * growth);
  }

  /** The samples in view, each with its pixel. */
  visible() {
    const { width, height, pixelOf } = this.frame();
    const found = [];
    for (const sample of mapped) {
      const [x, y] = pixelOf(sample);
      if (x >= 0 && x <= width && y >= 0 && y <= height) found.push({ sample, x, y });
    }
    return found;
  }

  /** The sample whose picture is at a pixel, or else the nearest within `reach`, or null. */
  sampleAt([left, top], reach = REACH) {
    const covers = ({ x, y }) => Math.max(Math.abs(x - left), Math.abs(y - top)) < PICTURE_SIDE / 2;
    let [best, least] = [this.pictured?.findLast(covers)?.sample ?? null, reach];
    for (const { sample, x, y } of best === null ? this.visible() : []) {
      const distance = Math.hypot(x - left, y - top);
      if (distance < least) [best, least] = [sample, distance];
    }
    return best;
  }

  /** The samples inside a loop of pixels: those from which a ray crosses it an odd number of times. */
  inside(loop) {
    function holds({ x, y }) {
      let isInside = false;
      for (const [at, [x1, y1]] of loop.entries()) {
        const [x0, y0] = loop.at(at - 1);
        if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) isInside = !isInside;
      }
      return isInside;
    }
    return this.visible()
      .filter(holds)
      .map(({ sample }) => sample);
  }

  redraw() {
    this.pending ??= requestAnimationFrame(() => {
      this.pending = null;
      this.draw();
    });
  }

  draw() {
    const { width, height } = this.frame();
    const pen = this.canvas.getContext("2d");
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    const visible = this.visible();
    const radius = Math.max(1.2, Math.min(4.5, 0.3 * Math.sqrt((width * height) / visible.length)));
    this.drawPoints(pen, visible, radius);
    this.pictured =
      data.pictures && this.zoom >= PICTURE_ZOOM ? this.drawPictures(pen, visible) : [];
    this.drawTitles(pen);
  }

  drawPoints(pen, visible, radius) {
    let colour;
    for (const { sample, x, y } of visible) {
      const cluster = clusterOf(sample, view.level);
      const isSelected = view.selection.has(sample);
      const isDim = view.spotlight !== null && view.spotlight !== cluster && !isSelected;
      const wanted = isSelected ? INK : colourOf(cluster);
      if (wanted !== colour) pen.fillStyle = colour = wanted;
      pen.globalAlpha = isSelected ? 1 : isDim ? 0.12 : 0.3 + 0.6 * marginOf(sample);
      if (edits.examples.has(samples.row[sample]) && !isSelected) {
        pen.strokeRect(x - radius, y - radius, 2 * radius, 2 * radius);
      }
      if (radius < 2) {
        pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      } else {
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
  }

  /** Pictures that do not cover each other. Earlier samples win, so a pan changes few. */
  drawPictures(pen, visible) {
    const fit = PICTURE_SIDE / Math.max(data.pictures.width, data.pictures.height);
    const [width, height] = [fit * data.pictures.width, fit * data.pictures.height];
    const drawn = [];
    for (const point of visible) {
      const { sample, x, y } = point;
      const meets = (other) =>
        Math.abs(other.x - x) < width + 6 && Math.abs(other.y - y) < height + 6;
      if (drawn.length === MOST_PICTURES || drawn.some(meets)) continue;
      drawn.push(point);
      pen.fillStyle = colourOf(clusterOf(sample, view.level));
      pen.fillRect(x - width / 2 - 2, y - height / 2 - 2, width + 4, height + 4);
      const picture = this.picture(sample);
      if (picture.complete) pen.drawImage(picture, x - width / 2, y - height / 2, width, height);
      pen.fillStyle = SELECTED_TINT;
      if (view.selection.has(sample)) pen.fillRect(x - width / 2, y - height / 2, width, height);
    }
    return drawn;
  }

  picture(sample) {
    if (!this.pictures.has(sample)) {
      const settings = { onload: () => this.redraw(), src: pictureOf(sample) };
      this.pictures.set(sample, Object.assign(new Image(), settings));
    }
    return this.pictures.get(sample);
  }

  drawTitles(pen) {
    const { pixelOf } = this.frame();
    Object.assign(pen, { font: "600 13px system-ui, sans-serif", lineWidth: 4, lineJoin: "round" });
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    Object.assign(pen, { strokeStyle: "#fff", fillStyle: INK });
    if (!this.middles.has(view.level)) this.middles.set(view.level, middlesAt(view.level));
    for (const [at, [cluster, sample]] of this.middles.get(view.level).entries()) {
      if (at >= MOST_TITLES && cluster !== view.spotlight) continue;
      const title = titleOf(cluster).slice(0, 24);
      pen.strokeText(title, ...pixelOf(sample));
      pen.fillText(title, ...pixelOf(sample));
    }
  }
}

/** Each cluster, the largest first, with a sample at its middle. A curved one's mean lies outside it. */
function middlesAt(level) {
  const groups = [...membersAt(level, mapped)].sort(([, a], [, b]) => b.length - a.length);
  return groups.map(([cluster, members]) => {
    const along = (axis) => Float64Array.from(members, (sample) => samples.place[sample][axis]);
    const [x, y] = [0, 1].map((axis) => along(axis).sort()[members.length >> 1]);
    const away = (sample) => Math.hypot(samples.place[sample][0] - x, samples.place[sample][1] - y);
    return [cluster, members.reduce((best, sample) => (away(sample) < away(best) ? sample : best))];
  });
}
