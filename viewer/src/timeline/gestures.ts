// The mouse, a trackpad and fingers on the timeline's canvas.
import { signal } from "@preact/signals";
import { panBy, selectRange, zoomBy } from "../actions";
import * as state from "../state";
import { axisHeight } from "./axis";
import { selectAt, spotAt } from "./pointing";

interface Point {
  x: number;
  y: number;
}

/** Where the mouse rests on the canvas. `share` is of its width. */
export const pointer = signal<(Point & { share: number }) | null>(null);

const leastDrag = 4;

export function wheelPixels(event: WheelEvent): Point {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 20;
  return { x: event.deltaX * unit, y: event.deltaY * unit };
}

/** Returns the function that stops it. */
export function listen(canvas: HTMLCanvasElement, scrollBy: (pixels: number) => void): () => void {
  const stop = new AbortController();
  const on = <Kind extends keyof HTMLElementEventMap>(
    kind: Kind,
    handle: (event: HTMLElementEventMap[Kind], box: DOMRect, at: Point) => void,
  ): void =>
    canvas.addEventListener(
      kind,
      (event) => {
        const box = canvas.getBoundingClientRect();
        const { clientX, clientY } = event as MouseEvent;
        handle(event, box, { x: clientX - box.left, y: clientY - box.top });
      },
      { signal: stop.signal, passive: false },
    );
  const down = new Map<number, Point>();
  let press = { x: 0, y: 0, time: 0, measures: false, hasMoved: false };

  on("wheel", (event, box, at) => {
    event.preventDefault();
    const { x, y } = wheelPixels(event);
    // A trackpad's pinch comes as a wheel with Ctrl, in small steps.
    if (event.altKey) scrollBy(y);
    else if (event.shiftKey || Math.abs(x) > Math.abs(y)) panBy((x || y) / box.width);
    else zoomBy(Math.exp(event.ctrlKey && Math.abs(y) < 50 ? y / 100 : y / 300), at.x / box.width);
  });
  on("pointerdown", (event, box, at) => {
    if (event.button > 1) return;
    canvas.setPointerCapture(event.pointerId);
    down.set(event.pointerId, at);
    press = {
      ...at,
      time: spotAt(at.x, at.y, box).time,
      measures: event.shiftKey || at.y < axisHeight,
      hasMoved: down.size > 1,
    };
  });
  on("pointermove", (event, box, at) => {
    const before = down.get(event.pointerId);
    pointer.value = before ? null : { ...at, share: at.x / box.width };
    if (!before || !(press.hasMoved ||= Math.hypot(at.x - press.x, at.y - press.y) > leastDrag)) return;
    down.set(event.pointerId, at);
    const other = [...down.values()].find((point) => point !== at);
    if (other) {
      zoomBy(
        Math.max(Math.abs(before.x - other.x), 20) / Math.max(Math.abs(at.x - other.x), 20),
        other.x / box.width,
      );
    } else if (press.measures) {
      const { time } = spotAt(Math.min(Math.max(at.x, 0), box.width), at.y, box);
      state.isDragging.value = true;
      selectRange({ start: Math.min(time, press.time), end: Math.max(time, press.time) });
    } else {
      panBy((before.x - at.x) / box.width);
      scrollBy(before.y - at.y);
    }
  });
  on("lostpointercapture", (event) => {
    down.delete(event.pointerId);
    state.isDragging.value = false;
  });
  on("pointerleave", () => (pointer.value = null));
  on("click", (event, box, at) => {
    if (!press.hasMoved) selectAt(spotAt(at.x, at.y, box), event.detail > 1);
  });
  return () => stop.abort();
}
