// Every report of `timeloom stats`.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Awaited, useAnswer } from "../asking";
import type { Cells, ReportInfo, Table } from "../data/types";
import { duration, shortName, visible } from "../format";
import { Spread } from "../panels/Spread";
import { type Order, TableView } from "../panels/TableView";
import * as state from "../state";
import { leadOf, searchesOf } from "./leads";

function Chosen({ table, cells }: { table: Table; cells: Cells }): JSX.Element | null {
  const [search] = searchesOf(table, cells);
  const all = useAnswer("durations", search?.match === "label" ? search : null);
  if (search?.match !== "label" || all.answer?.matches === 0) return null;
  return (
    <aside class="chosen-row" aria-label="Durations">
      <div>
        <h3>{visible(shortName(search.text))}</h3>
        <p class="faint">All events of this name, in the whole trace</p>
        <button onClick={leadOf(table, cells)}>Show in the timeline</button>
      </div>
      <Awaited asked={all}>{(known) => <Spread all={known} />}</Awaited>
    </aside>
  );
}

function Report({ info }: { info: ReportInfo }): JSX.Element {
  const [order, onOrder] = useState<Order>({});
  const [chosen, onChoose] = useState<Cells>();
  const [isInWindow, setInWindow] = useState(false);
  const [, ...given] = state.report.value.split(":");
  const [fold, setFold] = useState(false);
  const window = state.source.isEmbedded ? null : (state.range.value ?? state.zoom.value);
  const bounds = window && isInWindow ? { start: Math.floor(window.start), end: Math.ceil(window.end) } : {};
  const asked = useAnswer(
    "report",
    info.hasData ? { name: [info.name, ...given].join(":"), fold, ...order, ...bounds } : null,
  );
  const toggle = (argument: string): void => {
    state.report.value = [
      info.name,
      ...(given.includes(argument) ? given.filter((other) => other !== argument) : [...given, argument]),
    ].join(":");
  };
  return (
    <div class="report">
      <header>
        <h2>{info.title}</h2>
        <code>{info.name}</code>
        <span class="choices">
          {!state.source.isEmbedded &&
            info.arguments.map((argument) => (
              <label key={argument}>
                <input type="checkbox" checked={given.includes(argument)} onChange={() => toggle(argument)} />
                {argument}
              </label>
            ))}
          {!state.source.isEmbedded && info.name.endsWith("sum") && (
            <label title="Names that differ only in their numbers share a row">
              <input type="checkbox" checked={fold} onChange={() => setFold(!fold)} />
              fold numbers
            </label>
          )}
          {window && (
            <label>
              <input type="checkbox" checked={isInWindow} onChange={() => setInWindow(!isInWindow)} />
              only the {duration(window.end - window.start)} {state.range.value ? "selected" : "in view"}
            </label>
          )}
        </span>
      </header>
      {info.hasData ? (
        <Awaited asked={asked}>
          {(table) => {
            const cells = chosen && table.rows.includes(chosen) ? chosen : table.rows[0];
            return (
              <>
                <TableView
                  {...{ table, order, onOrder, onChoose }}
                  chosen={cells}
                  actionOf={(row) => leadOf(table, row)}
                />
                {cells && <Chosen {...{ table, cells }} />}
              </>
            );
          }}
        </Awaited>
      ) : (
        <p>
          The trace has no {info.noun}. {info.advice}
        </p>
      )}
    </div>
  );
}

export function Reports(): JSX.Element {
  return (
    <Awaited asked={useAnswer("summary", {})}>
      {({ reports }) => {
        const named = (name = ""): ReportInfo | undefined => reports.find((info) => info.name === name);
        const shown =
          named(state.report.value.split(":")[0]) ??
          [named("gpu_kern_sum"), ...reports].find((info) => info?.hasData);
        const list = (hasData: boolean): JSX.Element[] =>
          reports
            .filter((info) => info.hasData === hasData)
            .map((info) => (
              <button
                key={info.name}
                aria-pressed={info === shown}
                title={info.name}
                onClick={() => (state.report.value = info.name)}
              >
                {info.title}
              </button>
            ));
        return (
          <div class="reports">
            <nav aria-label="Reports">
              {list(true)}
              <details>
                <summary>With no data</summary>
                {list(false)}
              </details>
            </nav>
            {shown ? <Report key={shown.name} info={shown} /> : <p>This trace is empty.</p>}
          </div>
        );
      }}
    </Awaited>
  );
}
