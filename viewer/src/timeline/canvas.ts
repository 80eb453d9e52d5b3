import { effect, type Signal, signal } from "@preact/signals";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { isDark } from "../state";

export interface Size {
  width: number;
  height: number;
}

/**
 * Draws at the next frame after a signal that `draw` read has changed, or the canvas's size or theme. Returns
 * that size, in CSS pixels, and a function that asks for a frame.
 */
export function useCanvas(
  ref: RefObject<HTMLCanvasElement | null>,
  draw: (canvas: HTMLCanvasElement, size: Size) => void,
  inputs: unknown[] = [],
): [Signal<Size>, () => void] {
  const [size, asked] = useMemo(() => [signal({ width: 0, height: 0 }), signal(0)], []);
  useLayoutEffect(() => {
    const canvas = ref.current;
    if (!canvas) return;
    let frame = 0;
    let forget = (): void => {};
    // An effect learns what a frame reads. When it runs a second time, one of those has changed.
    const render = (): void => {
      let isFirst = true;
      forget();
      forget = effect(() => {
        if (!isFirst) return void (frame = requestAnimationFrame(render));
        isFirst = false;
        void [asked.value, isDark.value];
        if (size.value.width > 0) draw(canvas, size.value);
      });
    };
    // Resizing clears a canvas, so that does not wait for the next frame.
    const observer = new ResizeObserver(() => {
      size.value = { width: canvas.clientWidth, height: canvas.clientHeight };
      cancelAnimationFrame(frame);
      render();
    });
    observer.observe(canvas);
    return () => {
      observer.disconnect();
      forget();
      cancelAnimationFrame(frame);
    };
  }, inputs);
  return [size, () => ++asked.value];
}
