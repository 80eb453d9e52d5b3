// A click widens a frame. The call tree has the same for the keyboard.
import type { JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { colorOfName, css } from "../colors";
import { frameFlag } from "../data/types";
import { percent, shortName, visible } from "../format";
import { useCanvas } from "../timeline/canvas";
import { Surface } from "../timeline/surface";
import type { Branch } from "./tree";

interface Box {
  branch: Branch;
  depth: number;
  /** As shares of the width. */
  left: number;
  width: number;
}

const levelHeight = 18;
// A canvas has a greatest height.
const deepest = 400;

function boxesOf(focus: Branch): Box[] {
  const path: Branch[] = [];
  for (let at: Branch | undefined = focus; at; at = at.parent) path.unshift(at);
  const boxes = path.slice(-deepest / 2).map((branch, depth) => ({ branch, depth, left: 0, width: 1 }));
  for (let i = boxes.length - 1, box = boxes[i]; box; box = boxes[++i]) {
    let { left } = box;
    for (const branch of box.depth < deepest ? box.branch.children : []) {
      const width = branch.total / focus.total;
      if (width > 0.0004) boxes.push({ branch, depth: box.depth + 1, left, width });
      left += width;
    }
  }
  return boxes;
}

function drawBox(surface: Surface, { branch, depth, left, width }: Box): void {
  const isGrey = !branch.parent?.parent || branch.flags & (frameFlag.inKernel | frameFlag.cut);
  const color = isGrey ? 0xcfd4da : branch.flags & frameFlag.python ? 0xeedd88 : colorOfName(branch.name);
  const [x, y, pixels] = [left * surface.width, surface.px(depth * levelHeight), width * surface.width];
  surface.box(css(color), x, y, pixels - 1, surface.px(levelHeight - 1));
  const room = pixels - surface.px(8);
  if (room < surface.px(20)) return;
  const name = visible(shortName(branch.name.replace(/^(PyTorch|Python):/, "")));
  const letters = Math.floor((name.length * room) / surface.context.measureText(name).width);
  surface.context.fillStyle = "#10151c";
  surface.context.fillText(
    letters < name.length ? `${name.slice(0, letters - 2)}…` : name,
    x + surface.px(4),
    y + surface.px(9),
    room,
  );
}

export function FlameGraph({
  root,
  amount,
}: {
  root: Branch;
  amount: (weight: number) => string;
}): JSX.Element {
  const ref = useRef<HTMLCanvasElement>(null);
  const [focus, setFocus] = useState({ root, branch: root });
  const [hovered, setHovered] = useState<Branch>();
  const shown = focus.root === root ? focus.branch : root;
  const boxes = useMemo(() => boxesOf(shown), [shown]);
  useCanvas(
    ref,
    (canvas, size) => {
      const surface = new Surface(canvas, size, { start: 0, end: 1 });
      for (const box of boxes) drawBox(surface, box);
    },
    [boxes],
  );
  const branchAt = ({ offsetX, offsetY }: MouseEvent): Branch | undefined => {
    const x = offsetX / (ref.current?.clientWidth ?? 1);
    return boxes.find(
      ({ depth, left, width }) =>
        depth === Math.floor(offsetY / levelHeight) && x >= left && x < left + width,
    )?.branch;
  };
  const told = hovered ?? shown;
  return (
    <div class="flame">
      <p>
        <b>{percent(told.total / root.total)}</b> {amount(told.total)} <span>{visible(told.name)}</span>
      </p>
      <canvas
        ref={ref}
        role="img"
        aria-label="Flame graph"
        style={{ height: `${((boxes.at(-1)?.depth ?? 0) + 1) * levelHeight}px` }}
        onPointerMove={(event) => setHovered(branchAt(event))}
        onPointerLeave={() => setHovered(undefined)}
        onClick={(event) => setFocus({ root, branch: branchAt(event) ?? root })}
      />
    </div>
  );
}
