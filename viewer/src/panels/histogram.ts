// Durations in bins of equal ratio, since they often span several powers of ten.
import type { Durations } from "../data/types";

export interface Bin {
  least: number;
  most: number;
  count: number;
}

// The server's cells are 1.6% wide, so narrower bins would alternate between full and empty.
const leastRatio = 1.033;

export function binsOf({ cells, min, max }: Durations, most: number): Bin[] {
  const low = Math.max(min, 1);
  const span = Math.log((max + 1) / low);
  const count = Math.max(Math.min(most, Math.floor(span / Math.log(leastRatio)), max + 1 - low), 1);
  const edge = (i: number): number => (i === 0 ? min : low * Math.exp((span * i) / count));
  const bins = Array.from({ length: count }, (_, i) => ({ least: edge(i), most: edge(i + 1), count: 0 }));
  for (const [least, inCell] of cells) {
    const bin =
      bins[least <= low ? 0 : Math.min(Math.floor((Math.log(least / low) / span) * count), count - 1)];
    if (bin) bin.count += inCell;
  }
  return bins;
}

/** To within a cell. */
export function quantile({ cells, count, min, max }: Durations, share: number): number {
  let left = Math.ceil(share * count);
  const cell = cells.find(([, inCell]) => (left -= inCell) <= 0);
  return Math.min(Math.max(cell?.[0] ?? max, min), max);
}
