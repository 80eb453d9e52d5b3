// The stacks of a window or of the whole trace, as a flame graph or a call tree.
import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Awaited, useAnswer } from "../asking";
import type { Flame, Interval } from "../data/types";
import { countOf, duration, grouped, percent, visible } from "../format";
import { FlameGraph } from "./FlameGraph";
import { type Branch, inverted, treeOf } from "./tree";

export const stackViews = ["Flame graph", "Call tree", "Bottom up"] as const;
export type StackView = (typeof stackViews)[number];

const mostChildren = 200;
// With no choice, samples where there are any.
const chosen = signal<"samples" | "spans" | undefined>(undefined);

function CallTree({
  root,
  amount,
  opensHotPath,
}: {
  root: Branch;
  amount: (weight: number) => string;
  opensHotPath: boolean;
}): JSX.Element {
  const [toggled, setToggled] = useState<ReadonlySet<Branch>>(new Set());
  const rows: JSX.Element[] = [];
  const add = (branch: Branch, depth: number): void => {
    const isOpen = (opensHotPath && branch.total > root.total / 10 && depth < 100) !== toggled.has(branch);
    const toggle = (): void =>
      setToggled(
        new Set(
          toggled.has(branch) ? [...toggled].filter((other) => other !== branch) : [...toggled, branch],
        ),
      );
    rows.push(
      <tr key={rows.length}>
        <td class="number">{percent(branch.total / root.total)}</td>
        <td class="number">{amount(branch.total)}</td>
        <td class="number">{branch.self > 0 && amount(branch.self)}</td>
        <td class="text" style={{ paddingLeft: `${10 * depth}px` }} title={visible(branch.name)}>
          <button aria-expanded={isOpen} disabled={branch.children.length === 0} onClick={toggle}>
            <span class="chevron">{branch.children.length === 0 ? "" : isOpen ? "▾" : "▸"}</span>
            {visible(branch.name)}
          </button>
        </td>
      </tr>,
    );
    if (isOpen) for (const child of branch.children.slice(0, mostChildren)) add(child, depth + 1);
  };
  for (const child of root.children.slice(0, mostChildren)) add(child, 0);
  return (
    <div class="table call-tree">
      <table>
        <thead>
          <tr>
            <th class="number">Share</th>
            <th class="number">Total</th>
            <th class="number">Self</th>
            <th class="text">Name</th>
          </tr>
        </thead>
        <tbody>{rows}</tbody>
      </table>
    </div>
  );
}

function Tree({ flame, view }: { flame: Flame; view: StackView }): JSX.Element {
  const root = useMemo(() => (view === "Bottom up" ? inverted(treeOf(flame)) : treeOf(flame)), [flame, view]);
  const amount = (weight: number): string =>
    flame.unit === "ns"
      ? duration(weight)
      : flame.unit === "samples"
        ? countOf(weight, "sample")
        : `${grouped(weight)} ${flame.unit}`;
  if (root.total === 0) return <p class="faint">There are none in this time.</p>;
  return view === "Flame graph" ? (
    <FlameGraph {...{ root, amount }} />
  ) : (
    <CallTree {...{ root, amount }} opensHotPath={view === "Call tree"} />
  );
}

export function Stacks({ view, window }: { view: StackView; window?: Interval }): JSX.Element {
  const samples = useAnswer("flame", chosen.value === "spans" ? null : { of: "samples", ...window });
  const of = chosen.value ?? (samples.answer && !samples.answer.nodes[0]?.[2] ? "spans" : "samples");
  const spans = useAnswer("flame", of === "spans" ? { of, ...window } : null);
  return (
    <>
      <div class="choices" role="radiogroup" aria-label="Made of">
        {(["samples", "spans"] as const).map((kind) => (
          <label key={kind}>
            <input type="radio" name="stacks" checked={of === kind} onChange={() => (chosen.value = kind)} />
            {kind === "samples" ? "CPU samples" : "Ranges, calls and GPU work"}
          </label>
        ))}
      </div>
      <Awaited asked={of === "spans" ? spans : samples}>{(flame) => <Tree {...{ flame, view }} />}</Awaited>
    </>
  );
}
