// Makes the tiles of an exported page, by the rule of src/view/sheet.h.
import type { Event, Events } from "./events";
import { newLane } from "./tile";
import { allGpus, type Lane, type Strip, type Tile, type TileRequest } from "./types";

function inWindow(events: Event[], { start, end }: TileRequest, isCounter: boolean): Event[] {
  const before = isCounter ? events.findLast((event) => event.end < start) : undefined;
  return events.filter((event) => event === before || (event.start <= end && event.end >= start));
}

export function mergeLane(events: Event[], cell: number, isCounter: boolean): Lane {
  const isShort = (event: Event): boolean => event.end - event.start < cell;
  const bands: [Event, ...Event[]][] = [];
  for (const event of events) {
    const band = bands.at(-1);
    const isInCell = band && Math.floor(band[0].start / cell) === Math.floor(event.start / cell);
    if (isInCell && isShort(band[0]) && isShort(event)) band.push(event);
    else bands.push([event]);
  }
  const lane = newLane(bands.length, isCounter);
  bands.forEach((band, i) => {
    let [longest] = band;
    let [end, sum, last, low, high] = [-Infinity, 0, 0, Infinity, -Infinity];
    for (const event of band) {
      if (event.end - event.start > longest.end - longest.start) longest = event;
      end = Math.max(end, event.end);
      sum += last = event.amount;
      low = Math.min(low, last);
      high = Math.max(high, last);
    }
    lane.starts[i] = band[0].start;
    lane.ends[i] = end;
    lane.counts[i] = band.length;
    const room = Math.max(end - band[0].start, band.length > 1 ? cell : 1);
    if (isCounter) lane.values.set([last, low, high], 3 * i);
    else lane.values.set([longest.look, Math.min(100, (100 * sum) / room)], 2 * i);
  });
  return lane;
}

function stripOf(events: Events, group: number, request: TileRequest): Strip {
  const cell = 2 ** request.shift;
  const first = Math.floor(request.start / cell);
  const size = Math.floor(request.end / cell) - first + 1;
  const strip = [0, 1, 2].map(() => new Float32Array(size));
  for (const [row, ...groups] of events.part.activities) {
    if (!groups.includes(group)) continue;
    const lanes = events.lanes.get(row)?.slice(0, groups[0] === allGpus ? undefined : 1) ?? [];
    for (const event of lanes.flatMap((lane) => inWindow(lane, request, false))) {
      const style = events.lookOf(event)[1];
      if (style === "wait") continue;
      const cells = strip[style === "collective" ? 1 : style === "copy" || style === "fill" ? 2 : 0] ?? [];
      const [from, to] = [event.start / cell - first, event.end / cell - first];
      for (let i = Math.max(Math.floor(from), 0); i <= to && i < size; ++i) {
        const part = to > from ? (Math.min(to, i + 1) - Math.max(from, i)) / (to - from) : 1;
        cells[i] = (cells[i] ?? 0) + Math.min((part * event.amount) / cell, 1);
      }
    }
  }
  return strip;
}

export function makeTile(events: Events, request: TileRequest): Tile {
  return {
    detail: "full",
    looks: events.part.looks,
    rows: request.rows.map(([row, levels]) => {
      const isCounter = events.layerOf(row) === "counter";
      const lanes = events.lanes.get(row)?.slice(0, levels) ?? [];
      return lanes.map((lane) =>
        mergeLane(inWindow(lane, request, isCounter), 2 ** request.shift, isCounter),
      );
    }),
    strips: request.groups.map((group) => stripOf(events, group, request)),
  };
}
