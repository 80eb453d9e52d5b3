// The rows: their names, the canvas and its scrollbar.
import { type Signal, useSignal, useSignalEffect } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { rowsArea } from "../actions";
import { instant, visible } from "../format";
import * as state from "../state";
import { axisHeight, baseLabel } from "./axis";
import { type Size, useCanvas } from "./canvas";
import { Feed, type Wish } from "./feed";
import { listen, pointer, wheelPixels } from "./gestures";
import { Names } from "./Names";
import { stamp } from "./Overview";
import { describe, spotAt } from "./pointing";
import { drawScene } from "./scene";
import { Surface } from "./surface";
import { roundStep } from "./window";

// Rows this far above and below the screen are held too, and once the rows scroll, those this far.
const [nearMargin, farMargin] = [120, 900];

export function scrollBy(pixels: number): void {
  const { height, pinnedHeight } = state.layout.value;
  state.scroll.value = Math.max(
    Math.min(state.scroll.value + pixels, height + pinnedHeight + 8 - rowsArea.height),
    0,
  );
}

function wishFor(size: Size, margin: number): Wish {
  const wish: Wish = {
    window: state.view.value,
    pixels: size.width,
    rows: new Map(),
    groups: new Set(),
    edition: state.edition.value,
    stamp: stamp.value,
  };
  for (const { line } of state.layout.value.onScreen(state.scroll.value, size.height, margin)) {
    const { row, group } = line.node;
    if (row !== undefined && line.levels > 0)
      wish.rows.set(row, Math.max(line.levels, wish.rows.get(row) ?? 0));
    if (group !== undefined && line.hasStrip) wish.groups.add(group);
  }
  return wish;
}

function Hover({ feed, size }: { feed: Feed; size: Size }): JSX.Element | null {
  const at = pointer.value;
  if (!at) return null;
  const spot = spotAt(at.x, at.y, size);
  const [title, facts] = describe(feed, spot);
  const across = at.share < 0.6 ? { left: `${at.x + 12}px` } : { right: `${size.width - at.x + 12}px` };
  const down =
    at.y < size.height - 90 ? { top: `${at.y + 16}px` } : { bottom: `${size.height - at.y + 10}px` };
  return (
    <div class="hover">
      <div class="cursor" style={{ left: `${at.x}px` }} />
      <div class="clock" style={{ ...across }}>
        {instant(spot.time, roundStep(spot.reach / 3))}
      </div>
      {title !== undefined && (
        <div class="tooltip" role="tooltip" style={{ ...across, ...down }}>
          <b>{visible(title)}</b>
          {facts && <span>{visible(facts)}</span>}
        </div>
      )}
    </div>
  );
}

function Corner({ size }: { size: Signal<Size> }): JSX.Element {
  return <div class="corner">{size.value.width > 0 && baseLabel(state.view.value, size.value.width)}</div>;
}

export function Rows(): JSX.Element {
  const [ref, bar] = [useRef<HTMLCanvasElement>(null), useRef<HTMLDivElement>(null)];
  const isCoarse = useSignal(false);
  const feed: Feed = useMemo(() => new Feed(() => redraw()), []);
  const [size, redraw] = useCanvas(ref, (canvas, { width, height }) => {
    rowsArea.height = height - axisHeight;
    feed.wish(wishFor({ width, height }, nearMargin), () => wishFor({ width, height }, farMargin));
    drawScene(
      new Surface(canvas, { width, height }, state.view.value),
      feed,
      state.layout.value.onScreen(state.scroll.value, height),
    );
    canvas.ariaBusy = String(feed.detail === "loading" || feed.detail === "slow" || !state.isIndexed.value);
    if (feed.detail !== "loading") isCoarse.value = feed.detail === "coarse" && state.isIndexed.value;
  });
  useEffect(() => {
    const stop = ref.current && listen(ref.current, scrollBy);
    return () => {
      stop?.();
      feed.stop();
      pointer.value = null;
    };
  }, []);
  const { height, pinnedHeight, lines } = state.layout.value;
  useEffect(
    () => void (size.value.height > 0 && state.isIndexed.value && scrollBy(0)),
    [height, pinnedHeight, size.value.height],
  );
  const synced = useRef(0);
  useSignalEffect(() => {
    const top = state.scroll.value;
    if (!bar.current || top === synced.current) return;
    bar.current.scrollTop = top;
    synced.current = bar.current.scrollTop;
  });
  const followBar = (): void => {
    if (bar.current && bar.current.scrollTop !== synced.current)
      state.scroll.value = synced.current = bar.current.scrollTop;
  };
  return (
    <div class="rows">
      <Corner size={size} />
      <div class="names-frame" onWheel={(event) => scrollBy(wheelPixels(event).y)}>
        <Names height={size.value.height} />
      </div>
      <canvas
        ref={ref}
        tabIndex={0}
        role="application"
        aria-label="Timeline. Press the question mark for its keys."
      />
      <Hover feed={feed} size={size.value} />
      {lines.length === 0 && (
        <p class="nothing">
          {state.model.value.nodes.length > 0
            ? "No row is left. Clear the filter, or show the hidden rows."
            : "This trace has no events with a time."}
        </p>
      )}
      {isCoarse.value && <p class="coarse">These rows are too dense for full detail here. Zoom in for it.</p>}
      <div class="scrollbar" ref={bar} tabIndex={-1} onScroll={followBar}>
        <div style={{ height: `${height + pinnedHeight + 8}px` }} />
      </div>
    </div>
  );
}
