// Usage: screenshot.ts RECORDING OUT.png. It shows a worker of the demo that waits for the lock.
import { launch, serve, settle, stopServers } from "./driver";

const [recording = "", path] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1200, height: 760 }, deviceScaleFactor: 1.5 });
await page.goto(
  `${(await serve(recording)).url}#page=timeline&view=200000000_260000000&filter=Ranges,OS+calls`,
);
await settle(page);
await page.fill("#search", "pthread_mutex_lock");
for (let step = 0; step < 3; ++step) {
  await page.keyboard.press("Enter");
  await settle(page);
}
await page.fill("#search", "");
await page.keyboard.press("Escape");
await page.keyboard.press("PageUp");
await settle(page);
await page.screenshot({ path });
await browser.close();
stopServers();
