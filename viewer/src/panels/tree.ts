// A flame graph's nodes as a tree, from the top down or from the bottom up.
import type { Flame } from "../data/types";

export interface Branch {
  name: string;
  flags: number;
  total: number;
  self: number;
  parent?: Branch;
  /** The heaviest first. */
  children: Branch[];
}

export function treeOf({ nodes }: Flame): Branch {
  const path: Branch[] = [];
  const all = nodes.map(([name, depth, total, self, flags]) => {
    const parent = path[depth - 1];
    const branch = (path[depth] = { name: parent ? name : "all", flags, total, self, parent, children: [] });
    parent?.children.push(branch);
    return branch as Branch;
  });
  for (const { children } of all) children.sort((a, b) => b.total - a.total);
  return all[0] ?? { name: "all", flags: 0, total: 0, self: 0, children: [] };
}

/** The innermost names first, each with its callers below it. Those are found when they are asked for. */
export function inverted(root: Branch): Branch {
  type Share = { at: Branch; weight: number };
  const group = (shares: Share[], parent: Branch): Branch[] => {
    const byName = new Map<string, Share[]>();
    for (const share of shares)
      if (!byName.get(share.at.name)?.push(share)) byName.set(share.at.name, [share]);
    const made = [...byName].map(([name, own]) => {
      const total = own.reduce((sum, { weight }) => sum + weight, 0);
      let children: Branch[] | undefined;
      const branch: Branch = {
        name,
        flags: own[0]?.at.flags ?? 0,
        total,
        self: parent.parent ? 0 : total,
        parent,
        get children() {
          return (children ??= group(
            own.flatMap(({ at, weight }) => (at.parent?.parent ? [{ at: at.parent, weight }] : [])),
            branch,
          ));
        },
      };
      return branch;
    });
    return made.sort((a, b) => b.total - a.total);
  };
  const all = [root];
  for (const branch of all) for (const child of branch.children) all.push(child);
  const top: Branch = { ...root, children: [] };
  top.children = group(
    all.flatMap((at) => (at.self > 0 && at.parent ? [{ at, weight: at.self }] : [])),
    top,
  );
  return top;
}
