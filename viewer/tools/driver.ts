// Runs `timeloom view` and a browser on it, for the tests, the benchmark and the README's picture.
import { type ChildProcess, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { type Browser, chromium, type Page } from "playwright-core";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const build = process.env.TIMELOOM_BUILD ?? `${root}build/release`;
export const timeloom = `${build}/bin/timeloom`;
export const browserPath = [
  process.env.TIMELOOM_BROWSER,
  "/usr/bin/chromium",
  "/usr/bin/chromium-browser",
].find((path) => path && existsSync(path));

export function launch(): Promise<Browser> {
  if (!browserPath) throw new Error("This needs Chromium. Install it, or set TIMELOOM_BROWSER to its path.");
  return chromium.launch({ executablePath: browserPath });
}

export interface Served {
  url: string;
  server: ChildProcess;
}

const servers = new Set<ChildProcess>();

export function stopServers(): void {
  for (const server of servers) server.kill();
  servers.clear();
}
process.on("exit", stopServers);

export function serve(...words: string[]): Promise<Served> {
  const server = spawn(timeloom, ["view", "--no-open", "-q", ...words]);
  servers.add(server);
  let said = "";
  server.stderr.on("data", (more: Buffer) => (said += more.toString()));
  return new Promise((resolve, reject) => {
    server.stdout.once("data", (line: Buffer) => resolve({ url: line.toString().trim(), server }));
    server.once("close", () => reject(new Error(said)));
  });
}

export function nextFrames(page: Page): Promise<unknown> {
  return page.evaluate(() => new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go))));
}

/** Until all that the page has asked for is drawn. */
export async function settle(page: Page): Promise<void> {
  await page.waitForSelector("main > *");
  // An answer may lead to one more question.
  for (let round = 0; round < 2; ++round) {
    await nextFrames(page);
    await page.waitForFunction(() => !document.querySelector(".busy, [aria-busy=true]"), null, {
      timeout: 300_000,
    });
  }
}
