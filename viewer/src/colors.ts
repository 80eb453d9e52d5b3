// The meaning of a hue is fixed, and the hues are Okabe and Ito's, which colour-blind readers can tell apart.
// Names only vary the lightness, so that neighbours differ. Colours are 0xRRGGBB.
import type { Look } from "./data/types";

export const hue = {
  compute: 0x2f86c9,
  communication: 0xcc79a7,
  toDevice: 0xe69f00,
  toHost: 0xd55e00,
  otherCopy: 0xe3d43a,
  running: 0x009e73,
  waiting: 0x9aa3ad,
};

const kernels = [hue.compute, 0x0a68a8, 0x56b4e9, 0x4a9bd8, 0x1c5a94, 0x7cc3ee];
const blues = [0x4a4ae0, 0x8c8cf5, 0xb9b9fb, 0x6a6aee, 0x3434b8];
const osCalls = [0xddcc77, 0xcdb95c, 0xe8dba0];
const calls = [0x44aa99, 0x66bfae, 0x2f9484, 0x86cfc0];
// Paul Tol's pale and light schemes, so that ranges stand back from the work.
const ranges = [
  0xbbccee, 0xcceeff, 0xccddaa, 0xeeeebb, 0xffcccc, 0xeedd88, 0xbbcc33, 0xffaabb, 0x99ddff, 0xd9c8f0,
];

function oneOf(palette: number[], name: string): number {
  let hash = 2166136261;
  for (let i = 0; i < name.length; ++i) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return palette[(hash >>> 8) % palette.length] ?? 0;
}

export function colorOfName(name: string): number {
  // Steps that differ only in their number look alike.
  return oneOf(ranges, name.replace(/\d+/g, ""));
}

export function colorOf([name, style, own]: Look): number {
  // Python's nvtx gives this to every range that has no colour, and would make them one block.
  if ((own & 0xffffff) === 0x0000ff) return oneOf(blues, name.replace(/\d+/g, ""));
  // White would be lost on the page.
  if ((own & 0xf0f0f0) === 0xf0f0f0) return 0xdfe3e8;
  if (own !== 0) return own & 0xffffff;
  switch (style) {
    case "kernel":
      return oneOf(kernels, name);
    case "collective":
      return hue.communication;
    case "copy":
      if (/Host-to-(?!Host)/.test(name)) return hue.toDevice;
      return /(?<!Host)-to-Host/.test(name) ? hue.toHost : hue.otherCopy;
    case "fill":
      return hue.otherCopy;
    case "call":
      return oneOf(calls, name);
    case "os":
      return oneOf(osCalls, name);
    case "wait":
    case "overhead":
      return hue.waiting;
    case "state":
      return name === "preempted" ? hue.toDevice : name === "blocked" ? hue.waiting : hue.running;
    case "sample":
      return hue.running;
    case "frame":
      return 0xc4d4e4;
    case "mark":
      return 0x8866cc;
    case "loss":
      return hue.toHost;
    default:
      return colorOfName(name);
  }
}

export function css(color: number): string {
  return `#${color.toString(16).padStart(6, "0")}`;
}

export function needsLightText(color: number): boolean {
  const linear = (shift: number): number => (((color >> shift) & 255) / 255) ** 2.2;
  return 0.2126 * linear(16) + 0.7152 * linear(8) + 0.0722 * linear(0) < 0.2;
}

/** What a canvas needs of style.css. */
export type Theme = Record<"page" | "panel" | "text" | "faint" | "line" | "accent" | "warning", string>;

export function readTheme(): Theme {
  const style = getComputedStyle(document.documentElement);
  const names = ["page", "panel", "text", "faint", "line", "accent", "warning"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()])) as Theme;
}

export const font = "11px system-ui, sans-serif";
