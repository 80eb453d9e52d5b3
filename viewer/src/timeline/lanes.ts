// Draws events and bands. A call of the canvas for each would take a tenth of a second on a full screen, so each
// lane is written as one line of pixels, and the canvas only stretches those lines.
import { colorOf, needsLightText } from "../colors";
import { nameMatches } from "../data/events";
import { eventFlag, type Lane, type Layer, type Look } from "../data/types";
import { shortName, visible } from "../format";
import type { Search } from "../state";
import { contextOf, type Surface } from "./surface";
import { partition } from "./window";

export interface LaneJob {
  lane: Lane;
  looks: Look[];
  layer: Layer;
  top: number;
  height: number;
}

interface Paints {
  key: string;
  /** As ImageData has them, with the greatest opacity that each may have. */
  pixels: Uint32Array;
  /** These are made when they are first needed. */
  labels: ({ text: string; width: number; color: string } | undefined)[];
}

const faded = 50;
// Even the shortest event has this much of its colour.
const leastShade = 0.45;
const paintsByLooks = new WeakMap<Look[], Paints>();

function paintsOf(looks: Look[], search: Search, ratio: number): Paints {
  const key = `${ratio} ${search.match} ${search.text}`;
  const known = paintsByLooks.get(looks);
  if (known?.key === key) return known;
  const pixels = Uint32Array.from(looks, (look) => {
    const color = colorOf(look);
    const isFound =
      !search.text ||
      (search.match === "function" ? look[1] === "sample" : nameMatches(look, search.text, search.match));
    const alpha = !isFound || (look[1] === "state" && look[0] === "blocked") ? faded : 255;
    return (alpha << 24) | ((color & 255) << 16) | (color & 0xff00) | (color >> 16);
  });
  const paints = { key, pixels, labels: [] };
  paintsByLooks.set(looks, paints);
  return paints;
}

/** The first piece that may reach into the window. Only the deepest level can have pieces that overlap. */
export function firstVisible({ starts, ends }: Lane, time: number): number {
  let first = partition(starts.length, (i) => (starts[i] ?? 0) < time);
  for (let i = first - 1; i >= 0 && i > first - 4; --i) if ((ends[i] ?? 0) >= time) first = i;
  return first;
}

// Returns the pieces that are wide enough for more than a colour.
function rasterise(
  surface: Surface,
  { lane, layer }: LaneJob,
  paints: Uint32Array,
  out: Uint32Array,
): number[] {
  const { starts, ends, counts, values } = lane;
  const { scale, width } = surface;
  const origin = surface.window.start;
  const least = layer === "mark" || layer === "loss" ? surface.px(2) : surface.px(1);
  const roomy = surface.px(layer === "loss" ? 0 : 14);
  const wide: number[] = [];
  for (let i = firstVisible(lane, origin); i < starts.length; ++i) {
    const from = ((starts[i] ?? 0) - origin) * scale;
    const to = ((ends[i] ?? 0) - origin) * scale;
    if (from >= width) break;
    if (to < 0) continue;
    const left = from > 0 ? from | 0 : 0;
    const reach = to < width ? to | 0 : width;
    const right = reach >= left + least ? reach : left + least < width ? left + least : width;
    const paint = paints[(values[2 * i] ?? 0) | 0] ?? 0;
    let busy = (values[2 * i + 1] ?? 0) / 100;
    if (layer === "mark" || layer === "loss" || (layer === "state" && busy === 0 && counts[i] === 1))
      busy = 1;
    else if (counts[i] === 1 && to - from < 1) busy = layer === "sample" ? 1 : to - from;
    const alpha = ((paint >>> 24) * (leastShade + (1 - leastShade) * busy)) | 0;
    const pixel = (alpha << 24) | (paint & 0xffffff);
    if (right - left <= 4) {
      for (let x = left; x < right; ++x) if ((out[x] ?? 0) >>> 24 < alpha) out[x] = pixel;
    } else {
      out.fill(pixel, left, right);
      // So that neighbours of one colour can be counted.
      if (to < width && counts[i] === 1) out[right - 1] = ((alpha >> 2) << 24) | (paint & 0xffffff);
    }
    if (
      right - left >= roomy ||
      (layer === "mark" && ((starts[i + 1] ?? Infinity) - origin) * scale - from > 3 * roomy)
    )
      wide.push(i);
  }
  return wide;
}

function labelOf(surface: Surface, look: Look, pixel: number): NonNullable<Paints["labels"][number]> {
  const [name, style, , flags] = look;
  const suffix = flags & eventFlag.unfinished ? " (unfinished)" : "";
  const text = visible(style === "kernel" || style === "collective" ? shortName(name) : name) + suffix;
  const color =
    pixel >>> 24 === faded || style === "mark" ? "" : needsLightText(colorOf(look)) ? "#fff" : "#10151c";
  return { text, width: surface.context.measureText(text).width, color };
}

export class LanePainter {
  private readonly lines = document.createElement("canvas");
  private image = new ImageData(1, 1);
  private hatching?: { key: string; pattern: CanvasPattern | string };

  /** All lanes of a frame at once, since a canvas that changes between two uses as a picture is copied. */
  prepare(surface: Surface, jobs: LaneJob[], search: Search): (index: number) => void {
    const { width } = surface;
    if (this.image.width !== width || this.image.height < jobs.length) {
      this.image = new ImageData(width, jobs.length + 16);
      Object.assign(this.lines, { width, height: this.image.height });
    }
    const pixels = new Uint32Array(this.image.data.buffer, 0, width * jobs.length).fill(0);
    const wide = jobs.map((job, i) =>
      rasterise(
        surface,
        job,
        paintsOf(job.looks, search, surface.ratio).pixels,
        pixels.subarray(i * width, (i + 1) * width),
      ),
    );
    contextOf(this.lines).putImageData(this.image, 0, 0, 0, 0, width, jobs.length);
    return (index) => {
      const job = jobs[index];
      if (!job) return;
      surface.context.drawImage(this.lines, 0, index, width, 1, 0, job.top, width, job.height);
      this.annotate(surface, job, paintsOf(job.looks, search, surface.ratio), wide[index] ?? []);
    };
  }

  private hatch(surface: Surface): CanvasPattern | string {
    const key = `${surface.theme.page} ${surface.ratio}`;
    if (this.hatching?.key !== key) {
      const size = surface.px(6);
      const context = contextOf(
        Object.assign(document.createElement("canvas"), { width: size, height: size }),
      );
      context.fillStyle = surface.theme.page;
      for (let y = 0; y < size; ++y)
        for (let x = 0; x < size / 3; ++x) context.fillRect((x + size - y) % size, y, 1, 1);
      this.hatching = { key, pattern: context.createPattern(context.canvas, "repeat") ?? surface.theme.page };
    }
    return this.hatching.pattern;
  }

  private annotate(
    surface: Surface,
    { lane, looks, layer, top, height }: LaneJob,
    paints: Paints,
    wide: number[],
  ): void {
    const [pad, torn] = [surface.px(4), surface.px(18)];
    for (const i of wide) {
      const id = lane.values[2 * i] ?? 0;
      const look = looks[id];
      if (!look) continue;
      const [from, to] = [surface.x(lane.starts[i] ?? 0), surface.x(lane.ends[i] ?? 0)];
      let left = Math.max(from, 0);
      let right = Math.min(layer === "mark" ? surface.x(lane.starts[i + 1] ?? Infinity) : to, surface.width);
      if (layer === "loss" && to - from > pad)
        surface.box(this.hatch(surface), from, top, to - from, height, 0.4);
      if (look[3] & eventFlag.unfinished && to <= surface.width + pad)
        surface.box(this.hatch(surface), (right = Math.max(to - torn, from)), top, to - right, height);
      if (look[3] & eventFlag.beganBefore && from >= -pad)
        surface.box(this.hatch(surface), from, top, (left = Math.min(from + torn, to)) - from, height);
      const room = right - left - 1.5 * pad;
      if (
        room < 5 * pad ||
        lane.counts[i] !== 1 ||
        layer === "sample" ||
        (layer === "state" && look[0] === "running")
      )
        continue;
      const label = (paints.labels[id] ??= labelOf(surface, look, paints.pixels[id] ?? 0));
      // Measuring each cut would cost more than all the rest. The canvas squeezes one that is a little long.
      const letters = Math.floor((label.text.length * room) / label.width) - 2;
      if (label.width > room && letters < 4) continue;
      surface.context.fillStyle = label.color || surface.theme.faint;
      surface.context.fillText(
        label.width > room ? `${label.text.slice(0, letters)}…` : label.text,
        Math.round(left + pad),
        top + (height >> 1) + 1,
        room,
      );
    }
  }
}
