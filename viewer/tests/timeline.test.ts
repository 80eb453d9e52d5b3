import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { settle } from "../tools/driver";
import {
  colorAt,
  column,
  eventually,
  field,
  inAddress,
  labels,
  launchOf,
  open,
  openExported,
  pointOf,
  save,
  span,
  viewOf,
} from "./browser";

// One millisecond, with three launches in a step.
const steps = () =>
  save([
    span("step", 0, 1000),
    span("load", 0, 90),
    ...launchOf("gemm", 100, 100, 1),
    ...launchOf("gemm", 400, 300, 2),
    ...launchOf("relu", 800, 50, 3),
  ]);
const white = [255, 255, 255];

describe.each([
  ["served", open],
  ["exported", openExported],
])("%s", (_, show) => {
  test("a click selects an event, whose link leads to its launch and back", async () => {
    const page = await show(steps());
    expect(await labels(page)).toEqual([
      "GPU 0",
      "Stream 7",
      "Ranges",
      "Process 1",
      "Thread 1",
      "Ranges",
      "CUDA API",
    ]);
    await page.mouse.move(...(await pointOf(page, "Stream 7", 0.6)));
    await eventually(() => page.getByRole("tooltip").innerText()).toBe("gemm\n300 µs");
    await page.mouse.click(...(await pointOf(page, "Stream 7", 0.6)));
    expect([await field(page, "Start"), await field(page, "Duration"), await field(page, "grid x")]).toEqual([
      "0.000 450 000 s",
      "300 µs (300,000 ns)",
      "8",
    ]);
    expect(await page.locator(".spread").innerText()).toMatch(
      /This is the longest.*Count\s2\sTotal\s400 µs/s,
    );
    await eventually(() => page.locator(".around").textContent()).toBe("step");
    await page.getByRole("button", { name: "cudaLaunchKernel" }).click();
    await eventually(() => field(page, "Start")).toBe("0.000 400 000 s");
    await page.getByRole("button", { name: "gemm" }).waitFor();
    await page.keyboard.press("]");
    await eventually(() => page.locator(".panel h2").textContent()).toBe("gemm");
  });

  test("a search steps through its matches and wraps around", async () => {
    const page = await show(steps());
    await page.keyboard.press("/");
    await page.keyboard.type("GEM");
    await eventually(() => page.locator("output").textContent()).toBe("2 matches");
    for (const [key, start] of [
      ["Enter", 150],
      ["Enter", 450],
      ["Enter", 150],
      ["Shift+Enter", 450],
    ]) {
      await page.keyboard.press(key);
      await eventually(() => field(page, "Start")).toBe(`0.000 ${start} 000 s`);
    }
    await page.keyboard.press("Escape");
    await page.keyboard.press("ArrowRight");
    await eventually(() => field(page, "Start")).toBe("0.000 850 000 s");
    await page.keyboard.press("f");
    await eventually(() => viewOf(page)).toEqual([845_000, 905_000]);
  });

  test("a range has its length, its statistics and its call tree", async () => {
    const page = await show(steps(), "#page=timeline&range=50000_550000");
    expect(await page.locator(".panel h2").textContent()).toBe("500 µs");
    expect(await column(page, 7)).toEqual(["step", "gemm", "load", "cudaLaunchKernel"]);
    expect(await column(page, 1)).toEqual(["500 µs", "200 µs", "40.0 µs", "20.0 µs"]);
    await page.getByRole("button", { name: "Bottom up" }).click();
    await eventually(() => page.locator(".call-tree tbody tr").first().innerText()).toMatch(
      /63%\s440 µs\s440 µs\s+▸step/,
    );
    await page.getByRole("button", { name: "Flame graph" }).click();
    await page.locator(".flame canvas").hover({ position: { x: 5, y: 44 } });
    await eventually(() => page.locator(".flame p").innerText()).toBe("71% 500 µs step");
  });

  test("one nanosecond shows in a day, and is exact when zoomed to", async () => {
    const page = await show(
      save([span("first", 0, 1), span("needle", 43_210e6 + 0.125, 0.001), span("last", 86_400e6 - 1, 1)]),
    );
    const [x, y] = await pointOf(page, "Ranges", 43_210 / 86_400);
    const near = await Promise.all([-1, 0, 1].map((off) => colorAt(page, [x + off, y])));
    expect(near.filter((color) => color.some((part) => part < 245)).length).toBeGreaterThan(0);
    expect(await colorAt(page, [x + 5, y])).toEqual(white);
    await page.mouse.dblclick(x, y);
    expect([await field(page, "Start"), await field(page, "Duration")]).toEqual([
      "43210.000 000 125 s",
      "1 ns",
    ]);
    await eventually(() => viewOf(page)).toEqual([43_210e9 + 121, 43_210e9 + 131]);
    const colors = await Promise.all(
      [0.43, 0.47, 0.53, 0.57].map(async (share) => colorAt(page, await pointOf(page, "Ranges", share))),
    );
    expect(colors.map((color) => String(color) === String(white))).toEqual([true, false, false, true]);
  });
});

test("the wheel zooms at the pointer, a drag pans, and the keys do both", async () => {
  const page = await open(steps());
  const [x, y] = await pointOf(page, "CUDA API", 0.5);
  const width = (await page.locator(".rows canvas").boundingBox()).width;
  const isNear = (start: number, end: number) =>
    eventually(() => viewOf(page)?.every((time, i) => Math.abs(time - [start, end][i]) < 3000)).toBe(true);
  await page.mouse.move(x, y);
  await page.mouse.wheel(0, -300 * Math.LN2);
  await isNear(250_000, 750_000);
  await page.mouse.down();
  await page.mouse.move(x - width / 5, y, { steps: 3 });
  await page.mouse.up();
  await isNear(350_000, 850_000);
  await page.keyboard.press("a");
  await eventually(() => viewOf(page)[0]).toBeLessThan(340_000);
  await page.keyboard.press("w");
  await eventually(() => viewOf(page)[1] - viewOf(page)[0]).toBeLessThan(450_000);
  await page.keyboard.press("0");
  await eventually(() => viewOf(page)).toBeUndefined();

  const { y: top } = await page.locator(".overview canvas").boundingBox();
  await page.mouse.move(x, top + 20);
  await page.mouse.down();
  await page.mouse.move(x + width / 4, top + 20);
  await page.mouse.up();
  await isNear(500_000, 750_000);
  await page.keyboard.down("Shift");
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + width / 2.5, y);
  await page.mouse.up();
  expect(await page.locator(".panel h2").textContent()).toMatch(/^(99\.\d|100) µs$/);
});

test("two fingers zoom", async () => {
  const page = await open(steps(), undefined, { hasTouch: true });
  const [x, y] = await pointOf(page, "CUDA API", 0.5);
  const session = await page.context().newCDPSession(page);
  for (const [type, apart] of [
    ["touchStart", 50],
    ["touchMove", 100],
    ["touchMove", 200],
  ] as const) {
    await session.send("Input.dispatchTouchEvent", {
      type,
      touchPoints: [
        { x: x - apart, y },
        { x: x + apart, y },
      ],
    });
  }
  await eventually(() => Math.round((viewOf(page)?.[1] - viewOf(page)?.[0]) / 1e4)).toBe(25);
});

test("rows are closed, pinned, hidden and filtered, and a reload keeps all of the view", async () => {
  const page = await open(steps());
  await page.mouse.click(...(await pointOf(page, "Stream 7", 0.2)));
  await page.getByRole("button", { name: "GPU 0", expanded: true }).click();
  expect(await colorAt(page, await pointOf(page, "GPU 0", 0.65, 0.5))).toEqual([0x2f, 0x86, 0xc9]);
  await page.getByRole("button", { name: "Pin CUDA API" }).click();
  await page.getByRole("button", { name: "Hide Ranges" }).click();
  await page.keyboard.press("+");
  const shown = ["GPU 0", "Process 1", "Thread 1", "CUDA API", "CUDA API"];
  await eventually(() => labels(page)).toEqual(shown);
  await eventually(() => viewOf(page)).toEqual([250_000, 750_000]);
  await page.reload();
  await settle(page);
  expect([await labels(page), await field(page, "Start"), inAddress(page, "view")]).toEqual([
    shown,
    "0.000 150 000 s",
    "250000_750000",
  ]);
  await page.getByRole("button", { name: "Show 1 hidden row" }).click();
  await page.getByLabel("Filter rows").fill("ranges");
  await eventually(() => labels(page)).toEqual([
    "GPU 0",
    "Stream 7",
    "Ranges",
    "Process 1",
    "Thread 1",
    "Ranges",
    "CUDA API",
  ]);
  await page.getByLabel("Filter rows").fill("stream");
  await eventually(() => labels(page)).toEqual(["GPU 0", "Stream 7", "Ranges", "CUDA API"]);
});

test("a search scrolls to one of 10,000 threads, and only a screen of them has elements", async () => {
  const page = await open(
    save(
      Array.from({ length: 10_000 }, (_, i) => span(i === 7777 ? "needle" : "hay", i, 1000, { tid: i + 1 })),
    ),
  );
  await page.fill("#search", "needle");
  await page.keyboard.press("Enter");
  expect(await field(page, "Where")).toBe("Process 1 › Thread 7778");
  await eventually(() => labels(page)).toContain("Thread 7778");
  expect((await labels(page)).length).toBeLessThan(40);
});

test("it is dark where the system is, sharp on a dense screen, and saves as it looks", async () => {
  const page = await open(steps(), undefined, { colorScheme: "dark", deviceScaleFactor: 2 });
  const empty = await pointOf(page, "CUDA API", 0.65);
  expect(await colorAt(page, empty)).toEqual([0x14, 0x18, 0x1e]);
  const canvas = await page.locator(".rows canvas").boundingBox();
  expect(await page.locator(".rows canvas").getAttribute("width")).toBe(String(2 * Math.round(canvas.width)));
  await page.getByRole("button", { name: "Light" }).click();
  expect(await colorAt(page, empty)).toEqual(white);
  const saved = page.waitForEvent("download");
  await page.getByRole("button", { name: "Save PNG" }).click();
  const picture = readFileSync(await (await saved).path());
  expect([picture.toString("latin1", 1, 4), picture.readUInt32BE(16)]).toEqual([
    "PNG",
    2 * Math.round(canvas.x + canvas.width),
  ]);
  await page.keyboard.press("?");
  expect(await page.getByRole("dialog").innerText()).toContain("Zoom to the selection");
});
