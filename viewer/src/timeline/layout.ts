// Which nodes have a line, and where. It is made anew when the user opens, pins, hides or filters, and never
// for scrolling, so the cost of a frame follows the screen and not the number of threads.
import type { TreeNode } from "../data/types";
import { partition } from "./window";

export interface Choices {
  toggled: ReadonlySet<string>;
  pinned: ReadonlySet<string>;
  hidden: ReadonlySet<string>;
  filter: string;
}

export interface Line {
  node: TreeNode;
  index: number;
  depth: number;
  top: number;
  height: number;
  /** How many levels of its row are drawn. With none, a group has its strip. */
  levels: number;
  laneHeight: number;
  hasStrip: boolean;
  /** Undefined if it has nothing to open. */
  isOpen?: boolean;
  isPinned: boolean;
}

/** A line at its place on the screen. */
export interface Placed {
  line: Line;
  y: number;
}

const rowPadding = 2;

// A deeper row starts out with only its outer levels.
function isDeep({ layer, levels = 1 }: TreeNode): boolean {
  return levels > (layer === "projection" ? 3 : 8);
}

export class Layout {
  readonly lines: Line[] = [];
  readonly pins: Line[] = [];
  height = 0;
  pinnedHeight = 0;
  private readonly byIndex = new Map<number, Line>();
  private readonly isParent: Uint8Array;

  constructor(
    private readonly nodes: TreeNode[],
    private readonly choices: Choices,
  ) {
    this.isParent = new Uint8Array(nodes.length);
    for (const { parent } of nodes) this.isParent[parent] = 1;
    const wanted = this.filtered();
    const hasOneHost = nodes.filter(({ kind }) => kind === "host").length === 1;
    // The depth of each node's children, or -1 if they have no lines.
    const inner = new Int32Array(nodes.length).fill(-1);
    nodes.forEach((node, index) => {
      const depth = inner[node.parent] ?? 0;
      if (depth >= 0 && !choices.hidden.has(node.key) && wanted[index] !== 0) {
        const hasLine = !(hasOneHost && node.kind === "host");
        const isOpen = !hasLine || wanted[index] === 2 || this.isOpen(node);
        if (isOpen) inner[index] = depth + (hasLine ? 1 : 0);
        if (hasLine) this.height += this.add(this.lines, node, index, depth, isOpen);
      }
      if (choices.pinned.has(node.key))
        this.pinnedHeight += this.add(this.pins, node, index, 0, node.kind === "row" && this.isOpen(node));
    });
  }

  isOpen(node: TreeNode): boolean {
    return (node.open ?? !isDeep(node)) !== this.choices.toggled.has(node.key);
  }

  levelsOf(node: TreeNode, isOpen = this.isOpen(node)): number {
    const levels = node.levels ?? 0;
    if (isOpen) return levels;
    return node.layer === "state"
      ? 0
      : Math.min(levels, !isDeep(node) ? 1 : node.layer === "projection" ? 2 : 4);
  }

  /** Its own line, or that of the nearest group around it. */
  lineOf(index: number): Line | undefined {
    const node = this.nodes[index];
    return node && (this.byIndex.get(index) ?? this.lineOf(node.parent));
  }

  /** Pinned lines come last, since they are drawn over the others. */
  onScreen(scroll: number, height: number, margin = 0): Placed[] {
    const above = (y: number): number => partition(this.lines.length, (i) => (this.lines[i]?.top ?? 0) <= y);
    const lines = this.lines.slice(
      Math.max(above(scroll - margin) - 1, 0),
      above(scroll + height - this.pinnedHeight + margin),
    );
    return [...lines, ...this.pins].map((line) => ({ line, y: this.yOf(line, scroll) }));
  }

  yOf(line: Line, scroll: number): number {
    return line.isPinned ? line.top : line.top + this.pinnedHeight - Math.round(scroll);
  }

  // For each node: 0 if the filter drops it, 2 if it holds a match, and else 1.
  private filtered(): Uint8Array {
    const words = this.choices.filter
      .toLowerCase()
      .split(",")
      .map((word) => word.trim())
      .filter(Boolean);
    const wanted = new Uint8Array(this.nodes.length).fill(words.length === 0 ? 1 : 0);
    if (words.length === 0) return wanted;
    const isInMatch = new Uint8Array(this.nodes.length);
    this.nodes.forEach((node, index) => {
      const text = `${node.label} ${node.note ?? ""}`.toLowerCase();
      const matches = words.some((word) => text.includes(word));
      if (matches || isInMatch[node.parent]) wanted[index] = isInMatch[index] = 1;
      if (!matches || isInMatch[node.parent]) return;
      for (let at = node.parent; at >= 0; at = this.nodes[at]?.parent ?? -1) wanted[at] = 2;
    });
    return wanted;
  }

  // Returns its height.
  private add(lines: Line[], node: TreeNode, index: number, depth: number, isOpen: boolean): number {
    const isPinned = lines === this.pins;
    const levels = this.levelsOf(node, isOpen);
    const hasStrip = levels === 0 && node.group !== undefined && (!isOpen || node.kind === "device");
    const laneHeight = node.layer === "counter" ? 32 : node.layer === "work" ? 22 : 17;
    const least = node.kind === "device" || node.kind === "process" || node.kind === "host" ? 28 : 20;
    const height = Math.max(levels * laneHeight + rowPadding, least);
    const canOpen = (this.isParent[index] === 1 && !isPinned) || (node.levels ?? 0) > 1;
    const top = isPinned ? this.pinnedHeight : this.height;
    const line = {
      node,
      index,
      depth,
      top,
      height,
      levels,
      laneHeight,
      hasStrip,
      isOpen: canOpen ? isOpen : undefined,
      isPinned,
    };
    lines.push(line);
    this.byIndex.set(index, line);
    return height;
  }
}
