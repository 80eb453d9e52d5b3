// The column of the rows' names. Only those on the screen have elements.
import type { JSX } from "preact";
import { flip } from "../actions";
import { visible } from "../format";
import * as state from "../state";
import type { Line, Placed } from "./layout";

export function indentOf(line: Line): number {
  return 4 + 12 * line.depth;
}

export function noteOf({ node, levels, isPinned }: Line): string {
  if (isPinned && node.kind !== "device" && node.kind !== "process")
    return state.model.value.nodes[node.parent]?.label ?? "";
  const isCut = levels > 0 && levels < (node.levels ?? 0);
  return [node.layer === "projection" ? "on GPU" : node.note, isCut && `${levels} of ${node.levels} levels`]
    .filter(Boolean)
    .join(", ");
}

function Name({ line, y }: Placed): JSX.Element {
  const { node, isOpen } = line;
  const [label, note] = [visible(node.label), visible(noteOf(line))];
  const isPinned = state.pinned.value.has(node.key);
  const text = (
    <>
      <span class="chevron">{isOpen === undefined ? "" : isOpen ? "▾" : "▸"}</span>
      <span class="label">{label}</span>
      <span class="note">{note}</span>
    </>
  );
  return (
    <div
      class={`name ${node.kind}${line.isPinned ? " pinned" : ""}`}
      style={{
        transform: `translateY(${y}px)`,
        height: `${line.height}px`,
        paddingLeft: `${indentOf(line)}px`,
      }}
      title={`${label} ${note}`}
    >
      {isOpen === undefined ? (
        <span class="title">{text}</span>
      ) : (
        <button class="title" aria-expanded={isOpen} onClick={() => flip(state.toggled, node.key)}>
          {text}
        </button>
      )}
      <span class="tools">
        {node.kind !== "folder" && (
          <button
            aria-label={`${isPinned ? "Unpin" : "Pin"} ${label}`}
            onClick={() => flip(state.pinned, node.key)}
          >
            {isPinned ? "Unpin" : "Pin"}
          </button>
        )}
        {!line.isPinned && (
          <button aria-label={`Hide ${label}`} onClick={() => flip(state.hidden, node.key)}>
            Hide
          </button>
        )}
      </span>
    </div>
  );
}

export function Names({ height }: { height: number }): JSX.Element {
  return (
    <div class="names" role="group" aria-label="Rows">
      {state.layout.value.onScreen(state.scroll.value, height).map(({ line, y }) => (
        <Name key={`${line.isPinned} ${line.node.key}`} line={line} y={y} />
      ))}
    </div>
  );
}
