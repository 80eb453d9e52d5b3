// The browser's part of bench/viewer.py. Usage: measure.ts opening|moving|frames|tall|scrolling RECORDING
// It prints one JSON object, with times in milliseconds and memory in MB.
import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import type { Model } from "../src/data/types";
import { launch, nextFrames, serve, settle, stopServers } from "./driver";

type Figures = Record<string, number>;

const [part = "", recording = ""] = process.argv.slice(2);
const browser = await launch();

function newPage(height = 1080): Promise<Page> {
  return browser.newPage({ viewport: { width: 1920, height } });
}

function quantile(values: number[], share: number): number {
  return [...values].sort((a, b) => a - b)[Math.ceil(share * values.length) - 1] ?? NaN;
}

function megabytes(file: string, ...names: string[]): number {
  const text = readFileSync(file, "utf8");
  return (
    names.reduce((sum, name) => sum + Number(new RegExp(`^${name}:\\s+(\\d+)`, "m").exec(text)?.[1]), 0) /
    1000
  );
}

// From the start of the command to the frame that has the first rows. The browser is running already.
async function opening(): Promise<Figures> {
  const times: number[] = [];
  for (let round = 0; round < 7; ++round) {
    const page = await newPage();
    await page.waitForTimeout(500);
    const start = performance.now();
    const rows = page.waitForEvent("requestfinished", (request) => request.url().includes("&rows="));
    await page.goto(`${(await serve(recording)).url}#page=timeline`, { waitUntil: "commit" });
    await rows;
    await nextFrames(page);
    times.push(performance.now() - start);
    stopServers();
    await page.close();
  }
  return { median: quantile(times, 0.5) };
}

// Jumps to windows of every size, so that the server's cache helps as little as it can.
async function moving(): Promise<Figures> {
  const page = await newPage();
  const start = performance.now();
  const { url, server } = await serve(recording);
  await page.goto(`${url}#page=timeline`);
  await settle(page);
  const index = performance.now() - start;
  const model = (await (await fetch(url.replace("/?", "/api/model?"))).json()) as Model;
  let seed = 1;
  const random = (): number => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const [first, full]: [number[], number[]] = [[], []];
  let coarse = 0;
  for (let jump = 0; jump < 200; ++jump) {
    const length = 1000 * ((model.end - model.start) / 1000) ** random();
    const from = Math.round(model.start + random() * (model.end - model.start - length));
    await page.evaluate(
      (view) => {
        performance.clearResourceTimings();
        location.hash = `page=timeline&view=${view}`;
      },
      `${from}_${Math.round(from + length)}`,
    );
    await settle(page);
    const tiles = await page.evaluate(() =>
      performance
        .getEntriesByType("resource")
        .flatMap(({ name, startTime, duration }) =>
          name.includes("/tiles") ? [{ startTime, duration }] : [],
        ),
    );
    const [one, last] = [tiles[0], tiles.at(-1)];
    first.push(one?.duration ?? 0);
    full.push(one && last ? last.startTime + last.duration - one.startTime : 0);
    coarse += await page.locator(".coarse").count();
  }
  await page.keyboard.press("1");
  await settle(page);
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter(({ type }) => type === "renderer");
  return {
    index,
    first: quantile(first, 0.95),
    full: quantile(full, 0.95),
    coarse,
    server: megabytes(`/proc/${server.pid}/status`, "VmHWM"),
    // Without the browser's own code, which all tabs share.
    page: Math.max(...renderers.map(({ id }) => megabytes(`/proc/${id}/status`, "RssAnon", "RssShmem"))),
  };
}

// All script of the page while it moves in each frame, with the decoding of tiles and the rows' names.
async function scriptInFrames(height: number, fragment: string, scrolls: boolean): Promise<Figures> {
  const page = await newPage(height);
  await page.goto(`${(await serve(recording)).url}#page=timeline${fragment}`);
  await settle(page);
  await page.keyboard.press("+");
  await page.keyboard.press("+");
  await settle(page);
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const spent = async (): Promise<number[]> => {
    const { metrics } = await session.send("Performance.getMetrics");
    return ["ScriptDuration", "TaskDuration"].map(
      (wanted) => 1000 * (metrics.find(({ name }) => name === wanted)?.value ?? NaN),
    );
  };
  const move = (frames: number): Promise<void> =>
    page.evaluate(
      async ([count, altKey]) => {
        const canvas = document.querySelector(".rows canvas");
        const bar = document.querySelector(".scrollbar");
        const room = bar ? bar.scrollHeight - bar.clientHeight : 0;
        // It turns at the ends, so that every frame moves. Among many threads it always meets new ones.
        for (let frame = 0, top = bar?.scrollTop ?? 0, deltaY = 30; frame < count; ++frame, top += deltaY) {
          if (altKey ? top + deltaY > room || top + deltaY < 0 : frame % 20 === 19) deltaY = -deltaY;
          await new Promise((go) => requestAnimationFrame(go));
          canvas?.dispatchEvent(new WheelEvent("wheel", { deltaY, altKey, shiftKey: !altKey }));
        }
      },
      [frames, scrolls] as const,
    );
  await move(120);
  const [script = 0, all = 0] = await spent();
  const frames = 120;
  await move(frames);
  const [scriptAfter = 0, allAfter = 0] = await spent();
  return {
    script: (scriptAfter - script) / frames,
    all: (allAfter - all) / frames,
    lines: await page.locator(".name").count(),
  };
}

const parts: Record<string, () => Promise<Figures>> = {
  opening,
  moving,
  frames: () => scriptInFrames(1080, "&filter=Ranges", false),
  tall: () => scriptInFrames(4200, "&filter=Ranges", false),
  scrolling: () => scriptInFrames(500, "&filter=Ranges", true),
};
console.log(JSON.stringify(await parts[part]?.()));
await browser.close();
stopServers();
