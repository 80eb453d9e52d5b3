// Draws the scale of time, and the ruler on it.
import type { Interval } from "../data/types";
import { duration, instant } from "../format";
import type { Surface } from "./surface";
import { roundStep } from "./window";

export const axisHeight = 22;

/** The ticks of a narrow window far from the start count from a round time, which is `base`. */
export function ticksOf(window: Interval, pixels: number): { base: number; step: number; times: number[] } {
  const step = roundStep(((window.end - window.start) * 90) / pixels);
  const times: number[] = [];
  for (let n = Math.ceil(window.start / step); n * step <= window.end && times.length < 200; ++n)
    times.push(n * step);
  const round = 10 ** Math.ceil(Math.log10(step * 10));
  return {
    base: Math.abs(window.end) < step * 1000 ? 0 : Math.floor(window.start / round) * round,
    step,
    times,
  };
}

function tickLabel(offset: number, step: number): string {
  const power = Math.min(Math.floor(Math.log10(step * 10) / 3), 3);
  return `${Number((offset / 1000 ** power).toFixed(3))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** What the corner beside the axis says. */
export function baseLabel(window: Interval, pixels: number): string {
  const { base, step } = ticksOf(window, pixels);
  return base === 0 ? "" : `${instant(base, step * 10)} +`;
}

export function drawTicks(surface: Surface, top: number): void {
  const { base, step, times } = ticksOf(surface.window, surface.width / surface.ratio);
  for (const time of times) {
    const x = surface.x(time);
    surface.box(surface.theme.faint, x, top + surface.px(6), 1, surface.px(axisHeight - 6), 0.5);
    surface.text(surface.theme.faint, tickLabel(time - base, step), x + surface.px(4), top + surface.px(12));
  }
}

export function drawAxis(surface: Surface, selected: Interval | null): void {
  const { theme } = surface;
  const height = surface.px(axisHeight);
  surface.box(theme.panel, 0, 0, surface.width, height);
  surface.box(theme.line, 0, height - 1, surface.width, 1);
  drawTicks(surface, 0);
  if (!selected || selected.end < surface.window.start || selected.start > surface.window.end) return;
  const [from, to] = [surface.x(selected.start), surface.x(selected.end)];
  surface.box(theme.accent, from, height - surface.px(2), to - from, surface.px(2));
  for (const x of [from, to])
    surface.box(theme.accent, x - 1, surface.px(3), surface.px(2), height - surface.px(3));
  if (selected.end === selected.start) return;
  surface.tag(
    duration(selected.end - selected.start),
    (Math.max(from, 0) + Math.min(to, surface.width)) / 2,
    surface.px(11),
    theme.accent,
  );
}
