// The whole trace in one strip: how busy the GPUs and the threads are, and which part the timeline shows.
import { batch, computed } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { show, zoomBy } from "../actions";
import { allGpus, allThreads } from "../data/types";
import * as state from "../state";
import { axisHeight, baseLabel, drawTicks } from "./axis";
import { useCanvas } from "./canvas";
import { drawStrip } from "./charts";
import { Feed } from "./feed";
import { wheelPixels } from "./gestures";
import { Surface } from "./surface";

/** It changes when tiles should be fetched again. */
export const stamp = computed(
  () => `${state.edition.value} ${state.model.value.revision}  ${state.status.value.progress}`,
);

const gpuCount = computed(() => {
  const { nodes } = state.model.value;
  return new Set(nodes.filter(({ layer }) => layer === "work").map(({ parent }) => parent)).size;
});

function draw(surface: Surface, feed: Feed, groups: number[]): void {
  const { theme, width, height } = surface;
  const top = surface.px(axisHeight - 4);
  const each = Math.floor((height - top) / groups.length);
  surface.box(theme.panel, 0, 0, width, height);
  drawTicks(surface, -surface.px(3));
  groups.forEach((group, i) => {
    const strip = feed.strips.get(group);
    const isOfGpu = group === allGpus;
    if (strip)
      drawStrip(surface, strip, isOfGpu, top + i * each + 1, each - 2, isOfGpu ? gpuCount.value : undefined);
  });
  if (!state.zoom.value || state.page.value !== "timeline") return;
  const [from, to] = [surface.x(state.zoom.value.start), surface.x(state.zoom.value.end)];
  surface.box(theme.page, 0, 0, from, height, 0.6);
  surface.box(theme.page, to, 0, width - to, height, 0.6);
  surface.context.strokeStyle = theme.accent;
  surface.context.lineWidth = surface.px(2);
  surface.context.strokeRect(from, surface.px(1), to - from, height - surface.px(2));
}

/** Dragging chooses a window, or moves the present one. */
export function Overview(): JSX.Element {
  const ref = useRef<HTMLCanvasElement>(null);
  const groups = gpuCount.value > 0 ? [allGpus, allThreads] : [allThreads];
  const feed: Feed = useMemo(() => new Feed(() => redraw()), []);
  const [area, redraw] = useCanvas(
    ref,
    (canvas, size) => {
      const window = state.whole.value;
      feed.wish({
        window,
        pixels: size.width / 2,
        rows: new Map(),
        groups: new Set(groups),
        edition: state.edition.value,
        stamp: stamp.value,
      });
      draw(new Surface(canvas, size, window), feed, groups);
      canvas.ariaBusy = String(feed.detail === "loading");
    },
    [groups.length],
  );
  useEffect(() => () => feed.stop(), []);

  const grip = useRef<{ time: number; moves: boolean } | null>(null);
  const timeOf = ({ offsetX }: MouseEvent): number => {
    const { start, end } = state.whole.value;
    return start + (end - start) * Math.min(Math.max(offsetX / (ref.current?.clientWidth ?? 1), 0), 1);
  };
  const drag = (event: PointerEvent): void => {
    if (!grip.current) return;
    const [time, { start, end }] = [timeOf(event), state.view.value];
    const from = grip.current.time;
    if (grip.current.moves) {
      show({ start: start + time - from, end: end + time - from });
      grip.current.time = time;
    } else if (Math.abs(time - from) > (state.whole.value.end - state.whole.value.start) / 500) {
      show({ start: Math.min(time, from), end: Math.max(time, from) });
    }
  };
  const press = (event: PointerEvent): void => {
    const [time, zoom] = [timeOf(event), state.page.value === "timeline" ? state.zoom.value : null];
    ref.current?.setPointerCapture(event.pointerId);
    grip.current = { time, moves: zoom !== null && time >= zoom.start && time <= zoom.end };
    if (zoom && !grip.current.moves)
      show({ start: time - (zoom.end - zoom.start) / 2, end: time + (zoom.end - zoom.start) / 2 });
  };
  return (
    <div class="overview">
      <div class="overview-names">
        <span>{area.value.width > 0 && baseLabel(state.whole.value, area.value.width)}</span>
        {groups.map((group) => (
          <span key={group}>{group === allGpus ? "GPU busy" : "CPU busy"}</span>
        ))}
      </div>
      <canvas
        ref={ref}
        role="img"
        aria-label="Overview of the whole trace"
        onPointerDown={press}
        onPointerMove={drag}
        onLostPointerCapture={() =>
          batch(() => {
            grip.current = null;
            state.page.value = "timeline";
          })
        }
        onDblClick={() => (state.zoom.value = null)}
        onWheel={(event) =>
          state.page.value === "timeline" && zoomBy(Math.exp(wheelPixels(event).y / 300), 0.5)
        }
      />
    </div>
  );
}
