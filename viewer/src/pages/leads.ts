// Where on the timeline a row of a table leads. That follows from the names of its columns, so that a new
// report or a user's query needs nothing here.
import { batch } from "@preact/signals";
import { briefWork, lookFor, revealNode, revealRange, show } from "../actions";
import { complain } from "../connection";
import { cellOf } from "../data/tables";
import type { Cells, Table, TreeNode } from "../data/types";
import * as state from "../state";

const directions: Record<string, string> = { H: "Host", D: "Device", A: "Array", P: "Peer" };

/** For the events that the row adds up, or is. A report may have changed their name, so the likeliest comes first. */
export function searchesOf(table: Table, cells: Cells): state.Search[] {
  const has = (...names: string[]): boolean => table.columns.some(({ name }) => names.includes(name));
  if (has("Holders")) return ["lock", "wait", "futex"].map((text) => ({ text }));
  if (has("Bound By")) return [{ text: "Frame", match: "label" }];
  const text = cellOf(
    table,
    cells,
    "Kernel Name",
    "Name",
    "Range",
    "Operation",
    "Function",
    "base_name",
  )?.trimStart();
  // In these, the name is that of a thread, a process, a stream or a warning.
  if (!text || has("Switches", "Outcome", "Process", "Model", "Severity", "Others Waited")) return [];
  if (has("Module", "function")) return [{ text, match: "function" }];
  const [, from = "", to = ""] = /memcpy (\w)to(\w)\]$/.exec(text) ?? [];
  const searches: (state.Search | false)[] = [
    has("Ranks") && { text: text.replace(/^[nr]ccl/, "") },
    has("Ranks") ? { text: "ccl" } : { text, match: "label" },
    text.includes("/") && { text: text.slice(text.lastIndexOf("/") + 1), match: "label" },
    text.includes("#") && { text: text.replace(/^\w*:(?!:)|#.*/gs, "") },
    from !== "" && { text: `${directions[from]}-to-${directions[to]}` },
  ];
  return searches.filter((search) => search !== false).filter((search) => search.text !== "");
}

function nodeOf(table: Table, cells: Cells): number {
  const [pid, tid, stream, device, metric] = ["PID", "TID", "Strm", "Device", "Metric"].map((name) =>
    cellOf(table, cells, name),
  );
  const fits = (node: TreeNode): boolean => {
    if (metric) return node.layer === "counter" && node.label === metric;
    if (stream) return node.kind === "queue" && node.key.endsWith(`.${stream}`) && String(node.pid) === pid;
    if (tid) return node.kind === "thread" && String(node.tid) === tid;
    if (device) return node.kind === "queue" && String(node.pid) === pid;
    return node.kind === "process" && String(node.pid) === pid;
  };
  return pid || tid || metric ? state.model.value.nodes.findIndex(fits) : -1;
}

/** A row that adds events up leads to its longest. */
export function leadOf(table: Table, cells: Cells): (() => void) | undefined {
  const numberIn = (...names: string[]): number | undefined => {
    const value = Number(cellOf(table, cells, ...names) || NaN);
    return Number.isFinite(value) ? Math.round(value) : undefined;
  };
  const start = numberIn("Start", "Orig Start", "API Start");
  const searches = searchesOf(table, cells);
  const hasNode = ["PID", "TID", "Metric"].some((name) => cellOf(table, cells, name));
  if (searches.length === 0 && !hasNode && start === undefined) return undefined;
  const showPlace = (): void => {
    const node = nodeOf(table, cells);
    if (node < 0 && start === undefined)
      return void (state.notice.value = "That has no events on the timeline.");
    state.page.value = "timeline";
    if (node >= 0) revealNode(node);
    const work = state.model.value.nodes[node]?.kind === "queue" && briefWork();
    if (work) show(work);
    if (start !== undefined)
      revealRange({ start, end: numberIn("End") ?? start + (numberIn("Duration") ?? 0) });
  };
  return () => {
    lookFor(searches, numberIn("Kernel Start") ?? start, numberIn("Max", "KMax", "Duration")).then(
      (isFound) => isFound || batch(showPlace),
      complain,
    );
  };
}
