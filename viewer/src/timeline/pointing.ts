// What is at a point of the timeline.
import { selectEvent, zoomToSelection } from "../actions";
import { complain } from "../connection";
import { eventFlag, type Lane } from "../data/types";
import { countOf, duration, instant, percent, quantity } from "../format";
import * as state from "../state";
import { axisHeight } from "./axis";
import { busyAt, pieceAt } from "./charts";
import type { Feed } from "./feed";
import { firstVisible } from "./lanes";
import type { Line } from "./layout";

export interface Spot {
  time: number;
  /** How far from it a narrow event still counts. */
  reach: number;
  line?: Line;
  level: number;
}

/** In CSS pixels from the canvas's corner. */
export function spotAt(x: number, y: number, size: { width: number; height: number }): Spot {
  const { start, end } = state.view.value;
  const inRows = y - axisHeight;
  const placed = state.layout.value
    .onScreen(state.scroll.value, size.height)
    .findLast((one) => inRows >= Math.max(one.y, 0) && inRows < one.y + one.line.height);
  const level = placed
    ? Math.min(Math.floor((inRows - placed.y) / placed.line.laneHeight), placed.line.levels - 1)
    : 0;
  return {
    time: start + (x / size.width) * (end - start),
    reach: (3 * (end - start)) / size.width,
    line: placed?.line,
    level,
  };
}

function nearestPiece(lane: Lane, { time, reach }: Spot): number {
  let [best, least] = [-1, reach];
  for (let i = firstVisible(lane, time - reach); (lane.starts[i] ?? Infinity) <= time + reach; ++i) {
    const distance = Math.max((lane.starts[i] ?? 0) - time, time - (lane.ends[i] ?? 0), 0);
    if (distance <= least) [best, least] = [i, distance];
  }
  return best;
}

function describeStrip(feed: Feed, { node }: Line, time: number): string[] {
  const strip = feed.strips.get(node.group ?? 0);
  const [compute = 0, communication = 0, copies = 0] = strip ? busyAt(strip, time) : [];
  if (node.kind === "device" || node.kind === "queue") {
    const parts = Object.entries({ Compute: compute, Communication: communication, Copies: copies }).filter(
      ([, share]) => share > 0,
    );
    return [parts.map(([name, share]) => `${name} ${percent(Math.min(share, 1))}`).join(", ") || "Idle"];
  }
  return [
    node.kind === "thread"
      ? `Busy ${percent(compute)}`
      : `${(compute + communication + copies).toFixed(1)} busy at once`,
  ];
}

/** A heading and perhaps a line of facts, from what is drawn, so it asks nothing. */
export function describe(feed: Feed, spot: Spot): string[] {
  const { line, time } = spot;
  if (!line) return [];
  if (line.hasStrip) return describeStrip(feed, line, time);
  const held = feed.rows.get(line.node.row ?? -1);
  const lane = held?.content[spot.level];
  if (!held || !lane) return [];
  const isCounter = line.node.layer === "counter";
  const i = isCounter ? pieceAt(lane, time) : nearestPiece(lane, spot);
  if (i < 0) return [];
  const [start = 0, end = 0, count = 1] = [lane.starts[i], lane.ends[i], lane.counts[i]];
  if (isCounter) {
    const [last, low, high] = Array.from(lane.values.subarray(3 * i, 3 * i + 3), (value) =>
      quantity(value, line.node.unit ?? ""),
    );
    return [`${line.node.label}: ${low === high ? last : `${low} to ${high}`}`];
  }
  const [name = "", , , flags = 0] = held.looks[lane.values[2 * i] ?? 0] ?? [];
  const isSample = line.node.layer === "sample";
  if (count > 1) {
    return [
      `${countOf(count, isSample ? "sample" : "event")} in ${duration(end - start)}`,
      name && !isSample ? `The longest is ${name}` : "Zoom in to tell them apart",
    ];
  }
  if (isSample) return ["Sample", "Click for its stack"];
  const length =
    flags === 0
      ? duration(end - start)
      : `${flags & eventFlag.unfinished ? "unfinished, " : ""}at least ${duration(end - start)}`;
  return [name, end > start ? length : instant(start)];
}

export function selectAt({ line, level, time, reach }: Spot, thenZooms: boolean): void {
  const row = line?.node.row;
  if (row === undefined || level < 0) return selectEvent(null);
  const window = { start: Math.floor(time - reach), end: Math.floor(time + reach) };
  state.source.ask("pick", { edition: state.edition.value, row, level, ...window }).then((place) => {
    selectEvent(place);
    if (thenZooms) zoomToSelection();
  }, complain);
}
