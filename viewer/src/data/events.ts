// The events of an exported page, and what the server would answer about them.
import { shortName } from "../format";
import type { Durations, Interval, Layer, Look, Model, Place, Question, Table } from "./types";

export interface TimelinePart {
  /** By block, eight numbers for each event, in the order of Event's fields. */
  blocks: Record<string, number[]>;
  looks: Look[];
  activities: [row: number, ...groups: number[]][];
  model: Pick<Model, "title" | "start" | "end" | "work" | "nodes">;
}

export interface Event extends Interval {
  block: string;
  index: number;
  row: number;
  level: number;
  look: number;
  /** The busy nanoseconds, or a counter's value. */
  amount: number;
  stack: number;
}

type Eight = [number, number, number, number, number, number, number, number];

export class Events {
  /** By rising start, as are the lanes. */
  readonly all: Event[] = [];
  readonly lanes = new Map<number, Event[][]>();
  private readonly rows = new Map<number, { layer?: Layer; label: string }>();

  constructor(readonly part: TimelinePart) {
    for (const [block, numbers] of Object.entries(part.blocks)) {
      for (let at = 0; at < numbers.length; at += 8) {
        const [index, row, level, start, duration, look, amount, stack] = numbers.slice(at, at + 8) as Eight;
        this.all.push({ block, index, row, level, start, end: start + duration, look, amount, stack });
      }
    }
    this.all.sort((a, b) => a.start - b.start);
    for (const event of this.all) {
      const lanes = this.lanes.get(event.row) ?? [];
      while (lanes.length <= event.level) lanes.push([]);
      lanes[event.level]?.push(event);
      this.lanes.set(event.row, lanes);
    }
    for (const { row, layer, label } of part.model.nodes) {
      if (row !== undefined) this.rows.set(row, { layer, label: layer === "work" ? "GPU" : label });
    }
  }

  lookOf(event: Event): Look {
    return this.part.looks[event.look] ?? ["", "other", 0, 0];
  }

  layerOf(row: number): Layer {
    return this.rows.get(row)?.layer ?? "other";
  }

  private kindOf(event: Event): string {
    return this.rows.get(event.row)?.label ?? "";
  }

  byId(id = ""): Event {
    const dot = id.lastIndexOf(".");
    const [block, index] = [id.slice(0, dot), Number(id.slice(dot + 1))];
    const found = this.all.find((event) => event.index === index && event.block === block);
    if (!found) throw new Error(`The page has no event ${id}.`);
    return found;
  }

  placeOf(event: Event | undefined): Place | null {
    if (!event) return null;
    const { row, level, start, end } = event;
    return { id: `${event.block}.${event.index}`, row, level, start, end, name: this.lookOf(event)[0] };
  }

  /** A wide one under the middle, or else the longest. */
  pick({ row = 0, level = 0, start = 0, end = 0 }: Question): Event | undefined {
    const middle = (start + end) / 2;
    const fit = (event: Event): number => {
      const length = event.end - event.start;
      if (length <= (end - start) / 2) return length;
      return event.start <= middle && middle < event.end ? Number.MAX_VALUE : -1;
    };
    const near =
      this.lanes.get(row)?.[level]?.filter((event) => event.start <= end && event.end >= start) ?? [];
    return near.sort((a, b) => fit(b) - fit(a) || Math.abs(a.start - middle) - Math.abs(b.start - middle))[0];
  }

  matching({ like, match, text = "" }: Question, hasFunction: (stack: number) => boolean): Event[] {
    if (like) {
      const own = this.byId(like);
      const isAlike = (event: Event): boolean =>
        this.layerOf(event.row) === this.layerOf(own.row) && this.kindOf(event) === this.kindOf(own);
      return this.all.filter((event) => this.lookOf(event)[0] === this.lookOf(own)[0] && isAlike(event));
    }
    if (match === "function") {
      return this.all.filter((event) => this.layerOf(event.row) === "sample" && hasFunction(event.stack));
    }
    const matches = this.part.looks.map((look) => nameMatches(look, text, match));
    const unsearched = ["projection", "counter", "loss", "sample"];
    return this.all.filter((event) => matches[event.look] && !unsearched.includes(this.layerOf(event.row)));
  }

  durations(matches: Event[], than = 0): Durations {
    const isSpan = (event: Event): boolean =>
      !["mark", "sample", "counter"].includes(this.layerOf(event.row));
    const spans = matches.filter((event) => isSpan(event) && this.lookOf(event)[3] === 0);
    spans.sort((a, b) => a.end - a.start - (b.end - b.start));
    const lengths = spans.map((event) => event.end - event.start);
    return {
      matches: matches.length,
      count: spans.length,
      total: lengths.reduce((sum, length) => sum + length, 0),
      shorter: lengths.filter((length) => length < than).length,
      min: lengths[0] ?? 0,
      max: lengths.at(-1) ?? 0,
      longest: this.placeOf(spans.at(-1))?.id ?? "",
      cells: lengths.map((length) => [length, 1]),
    };
  }

  statistics({ start, end }: Interval): Table {
    const sums = new Map<
      string,
      { kind: string; name: string; count: number; total: number; most: number }
    >();
    for (const event of this.all) {
      const inside = Math.min(event.end, end) - Math.max(event.start, start);
      if (inside < 0 || (inside === 0 && event.end > event.start)) continue;
      if (!["work", "range", "call"].includes(this.layerOf(event.row))) continue;
      const [kind, name] = [this.kindOf(event), this.lookOf(event)[0]];
      const { count = 0, total = 0, most = 0 } = sums.get(`${kind}\0${name}`) ?? {};
      sums.set(`${kind}\0${name}`, {
        kind,
        name,
        count: count + 1,
        total: total + inside,
        most: Math.max(most, inside),
      });
    }
    return {
      total: sums.size,
      columns: [
        { name: "Total Time (ns)", kind: "time" },
        { name: "Of Selection (%)", kind: "number" },
        { name: "Count", kind: "number" },
        { name: "Avg (ns)", kind: "time" },
        { name: "Max (ns)", kind: "time" },
        { name: "Kind", kind: "text" },
        { name: "Name", kind: "text" },
      ],
      rows: [...sums.values()]
        .sort((a, b) => b.total - a.total)
        .map(({ kind, name, count, total, most }) => {
          const share = (100 * total) / Math.max(end - start, 1);
          return [total, share.toFixed(1), count, (total / count).toFixed(1), most, kind, name].map(String);
        }),
      notices: [],
    };
  }
}

/** A label is a name as reports show it, such as "domain:name" or "[CUDA memcpy Host-to-Device]". */
export function nameMatches([name, style]: Look, text: string, match?: string): boolean {
  if (match !== "label") return name.toLowerCase().includes(text.toLowerCase());
  if (text.startsWith("[") && style === "fill") return text.endsWith("memset]");
  if (text.startsWith("[") && style === "copy") return text.endsWith(`memcpy ${name}]`);
  // A look has only the start of a long name.
  if (name.endsWith("…")) return text.includes(name.slice(0, -1));
  if (style === "kernel" || style === "collective") return text === name || text === shortName(name);
  return text === name || ((style === "range" || style === "projection") && text.endsWith(`:${name}`));
}
