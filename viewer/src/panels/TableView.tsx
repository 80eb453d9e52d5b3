// A table of a report, a query or a range.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Cells, Column, Table } from "../data/types";
import { countOf, duration, grouped, instant, visible } from "../format";

export interface Order {
  sort?: number;
  descending?: boolean;
}

interface Props {
  table: Table;
  order: Order;
  onOrder: (order: Order) => void;
  /** What a row leads to, if anything. */
  actionOf?: (cells: Cells) => (() => void) | undefined;
  /** Where it is given, a click chooses a row, and the arrow in it follows it. */
  onChoose?: (cells: Cells) => void;
  chosen?: Cells;
}

const rowsAtOnce = 200;

function shown(column: Column, cell: string | null): string {
  if (cell === null || cell === "") return "";
  if (column.kind === "time" && !Number.isNaN(Number(cell)))
    return (/(Start|End) \(ns\)$/.test(column.name) ? instant : duration)(Number(cell));
  return column.kind === "number" ? grouped(cell) : visible(cell);
}

function Heading({
  column,
  index,
  order,
  onOrder,
}: { column: Column; index: number } & Pick<Props, "order" | "onOrder">): JSX.Element {
  const isSorted = order.sort === index;
  const descending = isSorted ? !order.descending : column.kind === "time" || column.kind === "number";
  return (
    <th class={column.kind} aria-sort={!isSorted ? undefined : order.descending ? "descending" : "ascending"}>
      <button onClick={() => onOrder({ sort: index, descending })}>
        {visible(column.kind === "time" ? column.name.replace(/ \(ns\)$/, "") : column.name)}
      </button>
    </th>
  );
}

export function TableView({ table, order, onOrder, actionOf, onChoose, chosen }: Props): JSX.Element {
  const [limit, setLimit] = useState(rowsAtOnce);
  const rows = table.rows.slice(0, limit);
  return (
    <div class="table">
      {table.notices.map((notice) => (
        <p key={notice} class="faint">
          {visible(notice)}
        </p>
      ))}
      <table>
        <thead>
          <tr>
            {actionOf && <td />}
            {table.columns.map((column, index) => (
              <Heading key={index} {...{ column, index, order, onOrder }} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => {
            const action = actionOf?.(cells);
            const choose = onChoose && (() => onChoose(cells));
            return (
              <tr
                key={row}
                class={cells === chosen ? "chosen" : ""}
                onClick={choose ?? action}
                onDblClick={action}
              >
                {actionOf && (
                  <td>
                    {action && (
                      <button
                        class="link"
                        aria-label="Show in the timeline"
                        title="Show in the timeline"
                        onFocus={choose}
                        onClick={choose && action}
                      >
                        →
                      </button>
                    )}
                  </td>
                )}
                {table.columns.map((column, i) => (
                  <td
                    key={i}
                    class={column.kind}
                    title={column.kind === "time" ? `${grouped(cells[i] ?? "")} ns` : visible(cells[i] ?? "")}
                  >
                    {shown(column, cells[i] ?? null)}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
      <p class="faint count">
        {rows.length < table.total
          ? `The first ${grouped(rows.length)} of ${countOf(table.total, "row")}. `
          : `${countOf(table.total, "row")}.`}
        {rows.length < table.rows.length && (
          <button onClick={() => setLimit(limit + 3 * rowsAtOnce)}>Show more</button>
        )}
      </p>
    </div>
  );
}
