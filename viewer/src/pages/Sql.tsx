// The tables of `timeloom query`.
import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Awaited, useAnswer } from "../asking";
import { sortedTable } from "../data/tables";
import type { Table } from "../data/types";
import { grouped, sentence } from "../format";
import { type Order, TableView } from "../panels/TableView";
import * as state from "../state";
import { leadOf } from "./leads";

const examples = {
  "Longest events": "SELECT name, start, duration FROM events\nORDER BY duration DESC LIMIT 20",
  "Kernels by time":
    "SELECT name, count(*) AS n, sum(duration) / 1e6 AS ms FROM kernels\nGROUP BY 1 ORDER BY ms DESC LIMIT 20",
  "Gaps on a stream":
    "SELECT name, start, start - lag(end) OVER (PARTITION BY track ORDER BY start) AS gap\nFROM kernels ORDER BY gap DESC LIMIT 20",
};

// These outlast a visit to the timeline.
const running = signal<AbortController | null>(null);
const result = signal<{ table?: Table; error?: string }>({});

async function run(text: string): Promise<void> {
  running.value?.abort();
  const own = (running.value = new AbortController());
  result.value = {};
  const outcome = await state.source.ask("sql", { text }, own.signal).then(
    (table) => ({ table }),
    (error) => ({ error: own.signal.aborted ? "The query was cancelled." : sentence(error) }),
  );
  if (running.value !== own) return;
  result.value = outcome;
  running.value = null;
}

function Schema({ schema }: { schema: Table }): JSX.Element {
  const names = [...new Set(schema.rows.map(([table]) => table))];
  return (
    <>
      {names.map((name) => (
        <details key={name}>
          <summary>{name}</summary>
          {schema.rows
            .filter(([table, column]) => table === name && column)
            .map((cells) => (
              <code key={cells[1]} title={cells.at(-1) ?? ""}>
                {cells[1]}
              </code>
            ))}
        </details>
      ))}
    </>
  );
}

function Result({ table }: { table: Table }): JSX.Element {
  const [order, onOrder] = useState<Order>({});
  const isCut = table.total > table.rows.length;
  // The query stops early, so the number of its rows is not known.
  const notices = isCut
    ? [`There are more than these ${grouped(table.rows.length)} rows. \`timeloom query\` gives all.`]
    : [];
  return (
    <TableView
      table={sortedTable({ ...table, total: table.rows.length, notices }, order)}
      {...{ order, onOrder }}
      actionOf={(cells) => leadOf(table, cells)}
    />
  );
}

export function Sql(): JSX.Element {
  const schema = useAnswer("schema", state.source.isEmbedded ? null : {});
  if (state.source.isEmbedded)
    return (
      <p class="nothing">
        SQL needs the trace itself. Open that with <code>timeloom view</code>.
      </p>
    );
  const text = state.sql.value;
  const { table, error } = result.value;
  const start = (): void => void run(text || (state.sql.value = examples["Longest events"]));
  return (
    <div class="reports">
      <nav aria-label="Tables">
        <Awaited asked={schema}>{(known) => <Schema schema={known} />}</Awaited>
      </nav>
      <div class="report sql">
        <textarea
          aria-label="SQL"
          rows={5}
          spellcheck={false}
          placeholder={examples["Longest events"]}
          value={text}
          onInput={(event) => (state.sql.value = event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && start()}
        />
        <header>
          <button class="primary" title="Ctrl+Enter" onClick={start}>
            Run
          </button>
          <button disabled={!running.value} onClick={() => running.value?.abort()}>
            Cancel
          </button>
          <span class="faint">Examples:</span>
          {Object.entries(examples).map(([name, query]) => (
            <button key={name} class="link" onClick={() => void run((state.sql.value = query))}>
              {name}
            </button>
          ))}
        </header>
        {running.value && (
          <p class="busy" role="status">
            Running…
          </p>
        )}
        {error && (
          <p class="error" role="alert">
            {error}
          </p>
        )}
        {table && <Result table={table} />}
      </div>
    </div>
  );
}
