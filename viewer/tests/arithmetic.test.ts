import { expect, test } from "vitest";
import { mergeLane } from "../src/data/bands";
import { decodeTile } from "../src/data/tile";
import { duration, grouped, instant, quantity, shortName, visible } from "../src/format";
import { binsOf, quantile } from "../src/panels/histogram";
import { inverted, treeOf } from "../src/panels/tree";
import { ticksOf } from "../src/timeline/axis";
import { Layout } from "../src/timeline/layout";
import { confined, narrowest } from "../src/timeline/window";

let seed = 7;
const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
const ofAnySize = (most: number) => Math.floor(most ** random());
const day = 86_400e9;
const sum = (values) => [...values].reduce((a, b) => a + b, 0);

test("numbers and names read as people write them", () => {
  expect([12, 999.7, 4_210_000, 61e9, day].map(duration)).toEqual([
    "12 ns",
    "1.00 µs",
    "4.21 ms",
    "61.0 s",
    "24.0 h",
  ]);
  expect([instant(day - 1), instant(1.5e9, 1e6), instant(-20)]).toEqual([
    "86399.999 999 999 s",
    "1.500 s",
    "-0.000 000 020 s",
  ]);
  expect(["1234567.8912", "1e-06", "18446744073709551615"].map(grouped)).toEqual([
    "1,234,567.8912",
    "1e-06",
    "18,446,744,073,709,551,615",
  ]);
  expect([quantity(2.5e9, "B/s"), quantity(71, "%"), quantity(1500, "W")]).toEqual([
    "2.50 GB/s",
    "71%",
    "1,500 W",
  ]);
  expect(
    [
      "void at::native::<unnamed>::norm<float, f<(int)2>>(int, T2)",
      "void (anonymous namespace)::k(int)",
      "add(float*)",
      "aten::to",
      "a.py(12): run",
    ].map(shortName),
  ).toEqual(["norm", "k", "add", "aten::to", "a.py(12): run"]);
  expect(visible("a\nb\x1b\u202e")).toBe("a␊b␛\ufffd");
});

test("a window stays inside the trace, and keeps its length where that fits", () => {
  for (let round = 0; round < 2000; ++round) {
    const bounds = { start: -ofAnySize(1e6), end: narrowest + ofAnySize(day) };
    const start = (random() < 0.2 ? -1 : 1) * ofAnySize(2 * day);
    const length = ofAnySize(2 * day);
    const window = confined({ start, end: start + length }, bounds);
    expect(window.start >= bounds.start && window.end <= bounds.end).toBe(true);
    expect(window.end - window.start).toBe(Math.min(Math.max(length, narrowest), bounds.end - bounds.start));
  }
});

test("ticks are whole, even and few, anywhere in a day", () => {
  for (let round = 0; round < 2000; ++round) {
    const start = ofAnySize(day) + random();
    const window = { start, end: start + narrowest + ofAnySize(day) };
    const { base, step, times } = ticksOf(window, 1200);
    expect(times.length > 3 && times.length < 16).toBe(true);
    expect(
      times.every((time, i) => time === times[0] + i * step && (time - base) % step === 0 && time >= start),
    ).toBe(true);
  }
});

test("a tile gives back the times of a day to the nanosecond", () => {
  const varint = (value: bigint) =>
    value < 128n ? [Number(value)] : [Number(value % 128n) + 128, ...varint(value / 128n)];
  for (let round = 0; round < 300; ++round) {
    const [from, start, length] = [ofAnySize(day), ofAnySize(day), ofAnySize(day)];
    const delta = BigInt(start - from);
    const piece = [delta < 0n ? -2n * delta - 1n : 2n * delta, BigInt(length), 3n, 0n, 50n].flatMap(varint);
    const bytes = Uint8Array.from([0, 2, 91, 93, 0, 1, 1, ...piece]);
    const request = { start: from, rows: [[0, 1]], groups: [] };
    const lane = decodeTile(bytes.buffer, request).rows[0][0];
    expect([...lane.starts, ...lane.ends, ...lane.counts, ...lane.values]).toEqual([
      start,
      start + length,
      3,
      0,
      50,
    ]);
    expect(() => decodeTile(bytes.slice(0, -1).buffer, request)).toThrow();
  }
});

test("the bands of an exported page hold every event, with at most two in a cell", () => {
  for (let round = 0; round < 200; ++round) {
    let now = 0;
    const events = Array.from({ length: 200 }, () => ({
      start: (now += ofAnySize(5000)),
      end: (now += ofAnySize(5000)),
      look: 0,
      amount: 1,
    }));
    const cell = 2 ** Math.floor(16 * random());
    const { starts, ends, counts } = mergeLane(events, cell, false);
    expect([sum(counts), starts[0], ends.at(-1)]).toEqual([200, events[0].start, now]);
    expect(
      starts.every((start, i) => i < 2 || Math.floor(start / cell) > Math.floor(starts[i - 2] / cell)),
    ).toBe(true);
  }
});

test("a histogram has every duration in the bin that holds it", () => {
  for (let round = 0; round < 300; ++round) {
    const most = ofAnySize(day) + 1;
    const lengths = Array.from({ length: 51 }, () => ofAnySize(most) - 1).sort((a, b) => a - b);
    const all = { count: 51, min: lengths[0], max: lengths[50], cells: lengths.map((length) => [length, 1]) };
    const bins = binsOf(all, 48);
    expect(sum(bins.map(({ count }) => count))).toBe(51);
    for (const { least, most: limit, count } of bins) {
      expect(count).toBeLessThanOrEqual(
        lengths.filter((length) => length >= least * 0.999 && length <= limit * 1.001).length,
      );
    }
    expect(quantile(all, 0.5)).toBe(lengths[25]);
  }
});

test("bottom up, a function has the time of all its callers", () => {
  const nodes = [
    ["", 0, 10, 0],
    ["app", 1, 10, 0],
    ["a", 2, 7, 1],
    ["leaf", 3, 6, 6],
    ["b", 2, 3, 0],
    ["leaf", 3, 3, 3],
  ];
  const [leaf, a] = inverted(treeOf({ nodes })).children;
  const totals = (branches) => branches.map(({ name, total }) => [name, total]);
  expect(totals([leaf, a, ...leaf.children])).toEqual([
    ["leaf", 9],
    ["a", 1],
    ["a", 6],
    ["b", 3],
  ]);
});

test("a screen has as few lines with 10,000 threads as with 100", () => {
  const none = new Set<string>();
  const linesFor = (count: number, scroll: number, filter = "") => {
    const threads = Array.from({ length: count }, (_, i) => ({
      parent: 0,
      key: `t${i}`,
      kind: "thread",
      label: `worker ${i}`,
      group: i,
      open: false,
    }));
    const layout = new Layout(
      [{ parent: -1, key: "p", kind: "process", label: "app", open: true }, ...threads],
      { toggled: none, pinned: none, hidden: none, filter },
    );
    return layout.onScreen(scroll, 400).map(({ line }) => line.node.label);
  };
  expect(linesFor(10_000, 100_028)).toEqual(linesFor(100, 28).map((_, i) => `worker ${5000 + i}`));
  expect(linesFor(10_000, 0, "ER 9998, er 9999")).toEqual(["app", "worker 9998", "worker 9999"]);
});
