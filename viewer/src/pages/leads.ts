// Where on the timeline a row of a table leads. That follows from the names of its columns, so that a new
// report or a user's query needs nothing here.
import { batch } from "@preact/signals";
import { briefWork, lookFor, revealNode, revealRange, show } from "../actions";
import { cellOf } from "../data/tables";
import type { Cells, Table, TreeNode } from "../data/types";
import * as state from "../state";

/** For the events that the row adds up, or is. */
export function searchOf(table: Table, cells: Cells): state.Search | undefined {
  const has = (...names: string[]): boolean => table.columns.some(({ name }) => names.includes(name));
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
  // In these, the name is that of a thread, a process or a warning.
  if (!text || has("Switches", "Outcome", "Process", "Severity", "Others Waited")) return undefined;
  return {
    text,
    match: has("Module", "function") ? "function" : has("base_name") && !has("name") ? undefined : "label",
  };
}

function nodeOf(table: Table, cells: Cells): number {
  const [pid, tid, stream, device, metric] = ["PID", "TID", "Stream", "Device", "Metric"].map((name) =>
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

export function leadOf(table: Table, cells: Cells): (() => void) | undefined {
  const numberIn = (...names: string[]): number => Number(cellOf(table, cells, ...names) || NaN);
  const start = numberIn("Start", "Orig Start", "API Start");
  const search = searchOf(table, cells);
  if (search)
    return () =>
      lookFor(search, Number.isFinite(start) ? Math.round(numberIn("Kernel Start") || start) : undefined);
  const hasNode = ["PID", "TID", "Metric"].some((name) => cellOf(table, cells, name));
  if (!hasNode && !Number.isFinite(start)) return undefined;
  return () =>
    batch(() => {
      const node = nodeOf(table, cells);
      state.page.value = "timeline";
      if (node >= 0) revealNode(node);
      const work = state.model.value.nodes[node]?.kind === "queue" && briefWork();
      if (work) show(work);
      if (Number.isFinite(start))
        revealRange({ start, end: numberIn("End") || start + (numberIn("Duration") || 0) });
    });
}
