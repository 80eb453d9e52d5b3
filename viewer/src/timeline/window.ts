// Arithmetic of the window of time that is shown.
import type { Interval } from "../data/types";

/** In nanoseconds. */
export const narrowest = 10;

/** The nearest window inside the bounds, of the same length if that fits. */
export function confined(window: Interval, bounds: Interval): Interval {
  const length = Math.max(window.end - window.start, narrowest);
  if (length >= bounds.end - bounds.start) return bounds;
  const start = Math.min(Math.max(window.start, bounds.start), bounds.end - length);
  return { start, end: Math.min(start + length, bounds.end) };
}

/** With a margin of so many of its lengths on each side. An instant gets a tenth of the present view. */
export function around(interval: Interval, margin: number, view: Interval): Interval {
  const length = interval.end - interval.start;
  const room =
    length > 0 ? Math.max(length * margin, (narrowest - length) / 2) : (view.end - view.start) / 20;
  return { start: interval.start - room, end: interval.end + room };
}

/** The least of 1, 2, 5, 10, 20 … that is at least this. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/** The level of detail whose cells are nearest to a pixel. */
export function shiftFor(window: Interval, pixels: number): number {
  return Math.min(Math.max(Math.round(Math.log2((window.end - window.start) / Math.max(pixels, 1))), 0), 62);
}

/** How many items at the front pass a test, which none passes after the first that fails. */
export function partition(count: number, passes: (index: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
