// Draws counters, and the strips that say how busy a group is.
import { css, hue } from "../colors";
import type { Lane, Strip, TreeNode } from "../data/types";
import { quantity } from "../format";
import type { Held } from "./feed";
import type { Surface } from "./surface";
import { partition } from "./window";

/** The piece whose value holds at a time, or -1. */
export function pieceAt({ starts }: Lane, time: number): number {
  return partition(starts.length, (i) => (starts[i] ?? 0) <= time) - 1;
}

/** A value holds until the next, and the last until `end`. A band shows its highest, so no peak is lost. */
export function drawCounter(
  surface: Surface,
  lane: Lane,
  node: TreeNode,
  end: number,
  top: number,
  height: number,
): void {
  const { context, theme } = surface;
  const { starts, values } = lane;
  let [low, high] = [node.low ?? 0, Math.max(node.high ?? 0, node.unit === "%" ? 100 : 0)];
  const [first, last] = [Math.max(pieceAt(lane, surface.window.start), 0), pieceAt(lane, surface.window.end)];
  if (last < 0) return;
  for (let i = first; i <= last; ++i) {
    low = Math.min(low, values[3 * i + 1] ?? 0);
    high = Math.max(high, values[3 * i + 2] ?? 0);
  }
  const y = (value = 0): number => Math.round(top + height - (height * (value - low)) / (high - low || 1));
  context.beginPath();
  context.moveTo(Math.round(surface.x(starts[first] ?? 0)), y(0));
  for (let i = first; i <= last; ++i) {
    const from = Math.round(surface.x(starts[i] ?? 0));
    const to = Math.round(surface.x(starts[i + 1] ?? end));
    const peak = y(values[3 * i + 2]);
    const rest = to > from + 1 ? y(values[3 * i]) : peak;
    context.lineTo(from, peak);
    if (rest !== peak) {
      context.lineTo(from + 1, peak);
      context.lineTo(from + 1, rest);
    }
    context.lineTo(to, rest);
  }
  context.strokeStyle = context.fillStyle = css(hue.compute);
  context.lineWidth = surface.px(1);
  context.stroke();
  context.lineTo(Math.round(surface.x(starts[last + 1] ?? end)), y(0));
  context.globalAlpha = 0.25;
  context.fill();
  context.globalAlpha = 1;
  surface.text(
    theme.faint,
    `${low === 0 ? 0 : quantity(low, node.unit ?? "")} to ${quantity(high, node.unit ?? "")}`,
    surface.px(4),
    top + surface.px(7),
  );
}

export function busyAt({ content, request }: Held<Strip>, time: number): number[] {
  const cell = 2 ** request.shift;
  return content.map((cells) => cells[Math.floor(time / cell) - Math.floor(request.start / cell)] ?? 0);
}

/** It is full with `most` busy tracks, or if that is not given with the most that it has. */
export function drawStrip(
  surface: Surface,
  { content, request }: Held<Strip>,
  isOfGpu: boolean,
  top: number,
  height: number,
  most?: number,
): void {
  const { context } = surface;
  const cell = 2 ** request.shift;
  const origin = Math.floor(request.start / cell);
  const size = Math.max(0, ...content.map((cells) => cells.length));
  const first = Math.max(Math.floor(surface.window.start / cell) - origin, 0);
  const last = Math.min(Math.floor(surface.window.end / cell) - origin, size - 1);
  const totals = new Float32Array(size);
  let peak = 1;
  for (const cells of content) {
    for (let i = 0; i < cells.length; ++i)
      peak = Math.max(peak, (totals[i] = (totals[i] ?? 0) + (cells[i] ?? 0)));
  }
  const full = most ?? Math.max(Math.round(peak), 1);
  // The channels are stacked by drawing the sum of all three, then of two, then the first.
  const sums = totals.slice();
  const colors = [isOfGpu ? hue.compute : hue.running, hue.communication, hue.toDevice];
  for (let channel = content.length - 1; channel >= 0; --channel) {
    const cells = content[channel];
    if (!cells?.length) continue;
    context.beginPath();
    for (let i = first, from = first, level = 0; i <= last + 1; ++i) {
      const sum = i <= last ? (sums[i] ?? 0) : 0;
      const next = sum > 1e-4 ? Math.max(Math.round((height * sum) / Math.max(totals[i] ?? 0, full)), 1) : 0;
      sums[i] = sum - (cells[i] ?? 0);
      if (next === level) continue;
      if (level > 0) {
        const left = Math.round(surface.x((origin + from) * cell));
        context.rect(
          left,
          top + height - level,
          Math.max(Math.round(surface.x((origin + i) * cell)) - left, 1),
          level,
        );
      }
      from = i;
      level = next;
    }
    context.fillStyle = css(colors[channel] ?? 0);
    context.fill();
  }
}
