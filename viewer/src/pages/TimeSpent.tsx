// Where the time went, for the summary. Each card is the top of a report.
import { batch } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { briefWork } from "../actions";
import { Awaited, useAnswer } from "../asking";
import { colorOf, css, hue } from "../colors";
import { cellOf } from "../data/tables";
import type { Cells, Table } from "../data/types";
import { duration, grouped, percent, shortName, visible } from "../format";
import * as state from "../state";
import { Legend } from "../timeline/Toolbar";
import { leadOf } from "./leads";

const mostBars = 8;
const mostListed = 6;

function Card({
  title,
  report,
  children,
}: {
  title: string;
  report: string;
  children: (table: Table) => ComponentChildren;
}): JSX.Element | null {
  const asked = useAnswer("report", { name: report, fold: report === "nvtx_sum" });
  const open = (): void =>
    batch(() => {
      state.report.value = report;
      state.page.value = "reports";
    });
  if (asked.answer?.rows.length === 0) return null;
  return (
    <section class="card" aria-label={title}>
      <h2>
        {title}
        <button class="link" onClick={open}>
          Full report
        </button>
      </h2>
      <Awaited asked={asked}>{children}</Awaited>
    </section>
  );
}

type Part = [column: string, label: string, color: string];

function Bar({
  label,
  amounts,
  parts,
  onClick,
}: {
  label: string;
  amounts: number[];
  parts: Part[];
  onClick?: () => void;
}): JSX.Element {
  const total = amounts.reduce((sum, amount) => sum + amount, 0);
  return (
    <div class="bar-row">
      <button class="link" title={label} onClick={onClick}>
        {label}
      </button>
      <div class="bar">
        {parts.map(([column, name, background], i) => {
          const share = (amounts[i] ?? 0) / total;
          return (
            share > 0 && (
              <span
                key={column}
                class={background.startsWith("var") ? "rest" : ""}
                style={{ width: `${100 * share}%`, background }}
                title={`${name}: ${percent(share)}, ${duration(amounts[i] ?? 0)}`}
              >
                {share > 0.2 ? `${name} ${percent(share)}` : share > 0.04 && percent(share)}
              </span>
            )
          );
        })}
      </div>
      <span class="faint">{duration(total)}</span>
    </div>
  );
}

function Bars(props: {
  table: Table;
  parts: Part[];
  labelOf: (cells: Cells) => string;
  verdict: (shares: number[], total: number) => string;
}): JSX.Element {
  const { table, parts } = props;
  const amountsOf = (cells: Cells): number[] =>
    parts.map(([column]) => Number(cellOf(table, cells, column) ?? 0));
  const sums = parts.map((_, i) => table.rows.reduce((sum, cells) => sum + (amountsOf(cells)[i] ?? 0), 0));
  const total = sums.reduce((sum, amount) => sum + amount, 0);
  return (
    <>
      {total > 0 && (
        <p class="verdict">
          {props.verdict(
            sums.map((sum) => sum / total),
            total,
          )}
        </p>
      )}
      {table.rows.slice(0, mostBars).map((cells, i) => (
        <Bar
          key={i}
          label={visible(props.labelOf(cells))}
          amounts={amountsOf(cells)}
          parts={parts}
          onClick={leadOf(table, cells)}
        />
      ))}
      <Legend entries={parts.map(([, name, color]) => [name, color])} />
      {table.total > mostBars && (
        <span class="faint">
          {" "}
          The first {mostBars} of {grouped(table.total)}.
        </span>
      )}
    </>
  );
}

const gpuParts: Part[] = [
  ["Compute", "Compute", css(0x56b4e9)],
  ["Exposed Comm", "Communication only", css(hue.communication)],
  ["Exposed Memory", "Copies only", css(hue.toDevice)],
  ["Idle", "Idle", "var(--line)"],
];
const threadParts: Part[] = [
  ["Running (ns)", "Running", css(0x3cb896)],
  ["Preempted", "Waiting for a core", css(hue.toDevice)],
  ["Blocked", "Blocked", "var(--line)"],
];

function gpuVerdict([compute = 0, communication = 0, copies = 0, idle = 0]: number[], count: number): string {
  const who = count === 1 ? "the GPU" : "the GPUs";
  const [share, what] = (
    [
      [idle, "nothing ran"],
      [communication, "only communication ran"],
      [copies, "only copies ran"],
    ] as const
  ).reduce((a, b) => (b[0] > a[0] ? b : a));
  const rest = share >= 0.05 ? ` For ${percent(share)}, ${what}.` : "";
  const { start, end, work } = state.model.value;
  const when =
    work && briefWork()
      ? `All GPU work lies within ${duration(work.end - work.start)} of the ${duration(end - start)}. In that time`
      : "From first work to last";
  return `${when}, ${who} computed for ${percent(compute)}.${rest}`;
}

function Top({ table, style }: { table: Table; style: string }): JSX.Element {
  const isSampled = style === "sample";
  const weightOf = (cells: Cells): number => Number(cellOf(table, cells, "Total Time", "Self (%)") ?? 0);
  const rows = table.rows.slice(0, mostListed).filter((cells) => weightOf(cells) > 0);
  const most = Math.max(...rows.map(weightOf));
  return (
    <ol class="top">
      {rows.map((cells, i) => {
        const name = cellOf(table, cells, "Name", "Range", "Operation") ?? "";
        const own =
          style === "kernel" && /[nr]ccl/i.test(name)
            ? "collective"
            : style === "call" && /Synchronize/.test(name)
              ? "wait"
              : style;
        const count = cellOf(table, cells, "Instances", "Num Calls", "Count", "Waits");
        return (
          <li key={i}>
            <button title={visible(name)} onClick={leadOf(table, cells)}>
              <i
                style={{
                  width: `${(100 * weightOf(cells)) / most}%`,
                  background: css(colorOf([name, own, 0, 0])),
                }}
              />
              <span class="label">{visible(shortName(name.replace(/^:/, "")))}</span>
              <span class="faint">{count && `${grouped(count)} ×`}</span>
              <b>{isSampled ? `${weightOf(cells)}%` : duration(weightOf(cells))}</b>
            </button>
          </li>
        );
      })}
    </ol>
  );
}

function Threads({ hasLocks }: { hasLocks: boolean }): JSX.Element {
  const locks = useAnswer("report", hasLocks ? { name: "lock_sum" } : null).answer;
  const inLocks =
    locks?.rows.reduce((sum, cells) => sum + Number(cellOf(locks, cells, "Total Time")), 0) ?? 0;
  const verdict = ([running = 0, preempted = 0]: number[], total: number): string =>
    [
      `The threads ran for ${percent(running)} of their time.`,
      inLocks > total / 20 && `For ${percent(Math.min(inLocks / total, 1))}, they waited for locks.`,
      preempted > 0.05 && `For ${percent(preempted)}, they waited for a core.`,
    ]
      .filter(Boolean)
      .join(" ");
  return (
    <Card title="Threads" report="thread_state_sum">
      {(table) => (
        <Bars
          table={table}
          parts={threadParts}
          verdict={verdict}
          labelOf={(cells) => `${cellOf(table, cells, "Name") || "Thread"} (${cellOf(table, cells, "TID")})`}
        />
      )}
    </Card>
  );
}

function frameVerdict(table: Table, cells: Cells): string {
  const [fps, low, bound, stutters, causes] = [
    "FPS",
    "1% Low",
    "Bound By",
    "Stutters",
    "Grew In Stutters",
  ].map((name) => cellOf(table, cells, name));
  const rate = `${fps} frames a second, and ${low} in the slowest 1%, bound by the ${bound === "Display" ? "display" : bound}.`;
  if (stutters === "0") return `${rate} No stutters.`;
  return `${rate} ${stutters === "1" ? "1 stutter" : `${grouped(stutters ?? "")} stutters`}, with more time in ${visible(causes ?? "")}.`;
}

function Frames({ table }: { table: Table }): JSX.Element {
  return (
    <>
      {table.rows.slice(0, mostBars).map((cells, i) => (
        <p key={i} class="verdict">
          {table.total > 1 &&
            `Surface ${cellOf(table, cells, "Surface")} of process ${cellOf(table, cells, "PID")}: `}
          {frameVerdict(table, cells)}{" "}
          <button class="link" onClick={leadOf(table, cells)}>
            Show the longest
          </button>
        </p>
      ))}
    </>
  );
}

const tops = [
  ["gpu_kern_sum", "Kernels", "kernel"],
  ["api_sum", "GPU API calls", "call"],
  ["nvtx_sum", "Ranges", "range"],
  ["gpu_mem_time_sum", "Copies and fills", "copy"],
  ["cpu_sample_sum", "Functions on the CPU", "sample"],
  ["osrt_sum", "OS calls", "os"],
] as const;

/** It takes the names of the reports that have data. */
export function TimeSpent({ reports }: { reports: Set<string> }): JSX.Element {
  const threads = reports.has("thread_state_sum") && <Threads hasLocks={reports.has("lock_sum")} />;
  return (
    <>
      {reports.has("frame_sum") && (
        <Card title="Frames" report="frame_sum">
          {(table) => <Frames table={table} />}
        </Card>
      )}
      {!reports.has("gpu_time_sum") && threads}
      {reports.has("gpu_time_sum") && (
        <Card title="GPU time" report="gpu_time_sum">
          {(table) => (
            <Bars
              table={table}
              parts={gpuParts}
              labelOf={(cells) =>
                `GPU ${cellOf(table, cells, "Device")}${table.total > 1 ? ` of process ${cellOf(table, cells, "PID")}` : ""}`
              }
              verdict={(shares) => gpuVerdict(shares, table.total)}
            />
          )}
        </Card>
      )}
      <div class="cards">
        {tops.map(
          ([report, title, style]) =>
            reports.has(report) && (
              <Card key={report} {...{ title, report }}>
                {(table) => <Top {...{ table, style }} />}
              </Card>
            ),
        )}
      </div>
      {reports.has("gpu_time_sum") && threads}
    </>
  );
}
