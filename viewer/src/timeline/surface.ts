// A canvas with a window of time across it. All drawing is in the device's pixels, so edges stay sharp.
import { font, readTheme, type Theme } from "../colors";
import type { Interval } from "../data/types";
import { isDark } from "../state";

let known: { isDark: boolean; theme: Theme } | undefined;

export class Surface {
  readonly context: CanvasRenderingContext2D;
  readonly width: number;
  readonly height: number;
  /** Device pixels in a CSS pixel. */
  readonly ratio = devicePixelRatio;
  /** Device pixels in a nanosecond. */
  readonly scale: number;
  readonly theme: Theme;

  /** The size is in CSS pixels. */
  constructor(
    canvas: HTMLCanvasElement,
    size: { width: number; height: number },
    readonly window: Interval,
  ) {
    this.width = Math.max(Math.round(size.width * this.ratio), 1);
    this.height = Math.max(Math.round(size.height * this.ratio), 1);
    if (canvas.width !== this.width) canvas.width = this.width;
    if (canvas.height !== this.height) canvas.height = this.height;
    if (known?.isDark !== isDark.peek()) known = { isDark: isDark.peek(), theme: readTheme() };
    this.theme = known.theme;
    this.scale = this.width / (window.end - window.start);
    this.context = contextOf(canvas);
    this.context.font = font.replace(/^\d+/, (points) => String(Number(points) * this.ratio));
    this.context.textBaseline = "middle";
    this.context.imageSmoothingEnabled = false;
    this.context.clearRect(0, 0, this.width, this.height);
  }

  /** A canvas loses its precision far outside itself, so this stays near. */
  x(time: number): number {
    return Math.min(Math.max((time - this.window.start) * this.scale, -20), this.width + 20);
  }

  /** From CSS pixels. */
  px(length: number): number {
    return Math.round(length * this.ratio);
  }

  box(color: string | CanvasPattern, x: number, y: number, width: number, height: number, alpha = 1): void {
    this.context.fillStyle = color;
    this.context.globalAlpha = alpha;
    this.context.fillRect(Math.round(x), y, Math.max(Math.round(x + width) - Math.round(x), 1), height);
    this.context.globalAlpha = 1;
  }

  text(color: string, text: string, x: number, y: number): void {
    this.context.fillStyle = color;
    this.context.fillText(text, Math.round(x), Math.round(y));
  }

  /** Text on a plate, whose middle is as near to x as the canvas allows. */
  tag(text: string, x: number, y: number, color: string): void {
    const width = this.context.measureText(text).width + this.px(10);
    const left = Math.max(Math.min(x - width / 2, this.width - width), 0);
    this.box(color, left, y - this.px(8), width, this.px(16));
    this.text(this.theme.page, text, left + this.px(5), y);
  }
}

export function contextOf(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("The browser has no memory left for a canvas.");
  return context;
}
