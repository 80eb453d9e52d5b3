// The flame graphs of a window of an exported page.
import type { Events } from "./events";
import type { Flame, Frame, Interval } from "./types";

class Branch {
  self = 0;
  private readonly children = new Map<string, Branch>();

  constructor(private readonly flags = 0) {}

  child(name: string, flags = 0): Branch {
    const child = this.children.get(name) ?? new Branch(flags);
    this.children.set(name, child);
    return child;
  }

  /** Returns its total. */
  list(name: string, depth: number, nodes: Flame["nodes"]): number {
    const node: Flame["nodes"][number] = [name, depth, this.self, this.self, this.flags];
    nodes.push(node);
    for (const key of [...this.children.keys()].sort())
      node[2] += this.child(key).list(key, depth + 1, nodes);
    if (node[2] === 0 && depth > 0) nodes.pop();
    return node[2];
  }

  flame(unit: string): Flame {
    const nodes: Flame["nodes"] = [];
    this.list("", 0, nodes);
    return { unit, nodes };
  }
}

// For each row, the index of its track's node, and the label of that one's process or GPU.
function ownersOf(events: Events): Map<number, { track: number; owner: string }> {
  const { nodes } = events.part.model;
  const owners = new Map<number, { track: number; owner: string }>();
  nodes.forEach((node, index) => {
    const track = node.kind === "row" ? node.parent : index;
    if (node.row !== undefined)
      owners.set(node.row, { track, owner: nodes[nodes[track]?.parent ?? -1]?.label ?? "" });
  });
  return owners;
}

export function flameOfSamples(events: Events, window: Interval, frames: Record<number, Frame>): Flame {
  const root = new Branch();
  const owners = ownersOf(events);
  for (const { row, start, stack } of events.all) {
    if (events.layerOf(row) !== "sample" || start < window.start || start > window.end) continue;
    const path: Frame[] = [];
    for (let frame = frames[stack]; frame; frame = frames[frame[0]]) path.push(frame);
    path.reduceRight(
      (at, frame) => at.child(frame[1], frame[5]),
      root.child(owners.get(row)?.owner ?? ""),
    ).self += 1;
  }
  return root.flame("samples");
}

export function flameOfSpans(events: Events, window: Interval): Flame {
  const root = new Branch();
  const owners = ownersOf(events);
  const spans = events.all.filter(
    ({ row, start, end }) =>
      ["work", "range", "call"].includes(events.layerOf(row)) && start < window.end && end > window.start,
  );
  const open = new Map<number, { end: number; branch: Branch }[]>();
  for (const span of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const { track, owner } = owners.get(span.row) ?? { track: -1, owner: "" };
    const around = (open.get(track) ?? []).filter(({ end }) => end >= span.end && end > span.start);
    const inside = Math.min(span.end, window.end) - Math.max(span.start, window.start);
    const outer = around.at(-1)?.branch;
    if (outer) outer.self = Math.max(outer.self - inside, 0);
    const branch = (outer ?? root.child(owner)).child(events.lookOf(span)[0]);
    branch.self += inside;
    open.set(track, [...around, { end: span.end, branch }]);
  }
  return root.flame("ns");
}
