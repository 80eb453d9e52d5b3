import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { build, root, serve, settle, timeloom } from "../tools/driver";
import {
  column,
  eventually,
  field,
  folder,
  labels,
  launchOf,
  open,
  openExported,
  pointOf,
  run,
  save,
  sharedTrace,
  span,
  visit,
} from "./browser";

describe.each([
  ["served", open],
  ["exported", openExported],
])("%s", (_, show) => {
  test("the summary of four streams says that the GPU mostly copied", async (context) => {
    const file = sharedTrace(context, "nsys/four_streams_rtx4060ti.sqlite");
    const page = await show(file, "");
    const [gpu] = JSON.parse(run("stats", "-r", "gpu_time_sum", "-f", "json", file));
    expect(await page.locator(".verdict").first().textContent()).toContain(
      `For ${Math.round((100 * gpu["Exposed Memory (ns)"]) / gpu["Span (ns)"])}%, only copies ran.`,
    );
    expect(await page.locator(".about").innerText()).toContain("NVIDIA GeForce RTX 4060 Ti");
    await page.getByRole("button", { name: "Device-to-Host" }).click();
    expect(await page.locator(".panel h2").textContent()).toBe("Device-to-Host");
    await page.goBack();
    await page.locator(".summary").waitFor();
  });

  test("frames have a verdict, a row, and a way to the longest", async () => {
    const file = `${folder}/frames.tloom`;
    run("profile", "-f", "-o", file, "-t", "opengl", `${build}/test-programs/opengl_work`, "steps", "30");
    const [frames] = JSON.parse(run("stats", "-r", "frame_sum", "-f", "json", file));
    const page = await show(file, "");
    const verdict = await page.locator("[aria-label=Frames] .verdict").textContent();
    expect(parseFloat(verdict)).toBe(frames.FPS);
    await page.getByRole("button", { name: "Show the longest" }).click();
    expect(await page.locator(".panel h2").textContent()).toBe("Frame");
    expect(await field(page, "Duration")).toContain(frames["Max (ns)"].toLocaleString("en"));
    expect(await labels(page)).toEqual(
      expect.arrayContaining(["Frames", "OpenGL context 1", "OpenGL", "OpenGL API"]),
    );
  });

  test("a report sorts, has a histogram, and leads to the timeline", async () => {
    const page = await show(
      save([
        ...launchOf("big", 0, 900, 1),
        ...[1, 2, 3].flatMap((n) => launchOf("small", 1000 * n, 9 + n, n + 1)),
      ]),
      "#page=reports",
    );
    expect([await column(page, 9), await column(page, 2)]).toEqual([
      ["big", "small"],
      ["900 µs", "33.0 µs"],
    ]);
    await page.getByRole("button", { name: "Instances" }).click();
    await eventually(() => column(page, 9)).toEqual(["small", "big"]);
    await eventually(() => page.locator(".spread").innerText()).toMatch(/^10.0 µs.*12.0 µs\sCount\s3\s/s);
    await page.getByRole("button", { name: "Instances" }).click();
    await eventually(() => column(page, 3)).toEqual(["1", "3"]);
    await page.locator("tbody tr").last().getByRole("button").click();
    expect([await field(page, "Start"), await page.inputValue("#search")]).toEqual([
      "0.003 050 000 s",
      "small",
    ]);
  });

  test("names stay text", async () => {
    const name = `</script><img src=x onerror=alert(1)>"'&amp;\n\u202e`;
    const shown = `</script><img src=x onerror=alert(1)>"'&amp;␊\ufffd`;
    const named = ["process_name", "thread_name"].map((kind) => ({
      ph: "M",
      name: kind,
      pid: 1,
      tid: 1,
      args: { name },
    }));
    const page = await show(save([...named, span(name, 0, 10, { args: { [name]: name } })]), "");
    for (const key of "13452") {
      await page.keyboard.press(key);
      await settle(page);
      expect(await page.locator("main img, main script").count()).toBe(0);
    }
    expect((await labels(page))[0]).toContain(shown);
    await page.mouse.click(...(await pointOf(page, "Ranges", 0.5)));
    expect(await page.locator(".panel h2").textContent()).toBe(shown);
    await eventually(() => page.locator(".panel dd").allTextContents()).toContain(shown);
  });

  test("a recording has its command, its stacks and its wake-ups", async () => {
    run("profile", "-f", "-o", `${folder}/run`, `${build}/examples/contended_cache`);
    const page = await show(`${folder}/run.tloom`, "");
    expect(await page.locator("h1").textContent()).toContain("contended_cache");
    await page.getByRole("button", { name: "pthread_mutex_lock" }).first().waitFor();
    await page
      .getByRole("region", { name: "OS calls" })
      .getByRole("button", { name: "pthread_mutex_lock" })
      .click();

    await page.getByText("This is the longest").waitFor();
    expect(await page.locator(".stack").innerText()).toContain("contended_cache.cpp:");
    expect(await page.locator("ul.links").innerText()).toMatch(/Waited for\spthread_mutex_unlock\son worker/);
    await eventually(() => page.locator(".around button").allTextContents()).toEqual([
      "request",
      "wait for the cache",
    ]);
    await page.keyboard.press("[");
    await eventually(() => page.locator(".panel h2").textContent()).toBe("pthread_mutex_unlock");
    await page.goBack();
    await eventually(() => page.locator(".panel h2").textContent()).toBe("pthread_mutex_lock");
  });
});

test("the first row of each summary leads to its longest event, whatever the report calls it", async (context) => {
  const file = sharedTrace(context, "kineto/a100_nccl_ddp.json.gz");
  const page = await open(file, "");
  for (const report of [
    "nccl_sum",
    "gpu_kern_sum:base",
    "gpu_kern_sum:nvtx-name",
    "cuda_gpu_kern_gb_sum",
    "gpu_mem_time_sum",
    "nvtx_sum",
  ]) {
    await page.evaluate((name) => (location.hash = `page=reports&report=${name}`), report);
    await settle(page);
    await page.locator("tbody tr").first().getByRole("button").click();
    const [row] = JSON.parse(run("stats", "-r", report, "-f", "json", file));
    expect(await field(page, "Duration"), report).toContain(`(${row["Max (ns)"].toLocaleString("en")} ns)`);
  }
});

test("SQL runs, fails with its reason, and can be cancelled", async () => {
  const page = await open(save([span("a", 0, 5), span("b", 10, 7)]), "#page=sql");
  const ask = async (text: string) => {
    await page.getByRole("textbox").fill(text);
    await page.keyboard.press("Control+Enter");
  };
  await ask("SELECT nonsense FROM ranges");
  expect(await page.getByRole("alert").textContent()).toContain("no such column: nonsense");
  await ask("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n");
  await page.getByRole("button", { name: "Cancel" }).click();
  expect(await page.getByRole("alert").textContent()).toBe("The query was cancelled.");
  await ask("SELECT name, start, duration FROM ranges ORDER BY start DESC");
  await eventually(() => column(page, 3)).toEqual(["7,000", "5,000"]);
  await page.locator("tbody tr").first().click();
  expect(await field(page, "Start")).toBe("0.000 010 000 s");
});

test("a lost server and a missing token each say what happened", async () => {
  const { url, server } = await serve(save([span("a", 0, 5)]));
  expect(await (await visit(url.split("?")[0])).getByRole("alert").textContent()).toContain(
    "token is missing",
  );
  const page = await visit(`${url}#page=timeline`);
  await settle(page);
  server.kill();
  expect(await page.getByRole("alert").textContent()).toContain("The server does not answer");
  expect(await labels(page)).toContain("Ranges");
});

test("an empty trace and a cut one each say so", async () => {
  const empty = await open(save([]), "");
  expect(await empty.locator("main").innerText()).toContain("This trace has no events");
  await empty.keyboard.press("2");
  expect(await empty.locator(".nothing").textContent()).toContain("no events");
  writeFileSync(
    `${folder}/cut.tloom`,
    readFileSync(`${root}tests/fixtures/version-1.tloom`).subarray(0, -5000),
  );
  const cut = await open(`${folder}/cut.tloom`, "");
  expect(await cut.getByRole("region", { name: "Warnings" }).innerText()).toContain("cut.tloom");
  expect(await cut.locator(".badge.warning").textContent()).toMatch(/\d warning/);
});

test("a recording that is still being made grows on the screen", async () => {
  const job = spawn(timeloom, [
    "profile",
    "-o",
    `${folder}/live`,
    `${build}/test-programs/server`,
    "ticking",
    "100000",
  ]);
  try {
    await expect.poll(() => run("stats", `${folder}/live.tloom`), { timeout: 60_000 }).toContain(":tick");
    const page = await open(`${folder}/live.tloom`, "#page=timeline&find=tick");
    const matches = async () => parseInt((await page.locator("output").textContent()).replace(",", ""));
    await eventually(matches).toBeGreaterThan(0);
    const before = await matches();
    await page.getByText("Still recording").waitFor();
    await eventually(matches).toBeGreaterThan(before);
    expect(await labels(page)).toContain("Ranges");
  } finally {
    job.kill();
    await once(job, "close");
  }
});
