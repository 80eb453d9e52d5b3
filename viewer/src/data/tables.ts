import type { Cells, Question, Table } from "./types";

/** As the server sorts: empty cells, then numbers, then text. */
export function sortedTable(table: Table, { sort, descending }: Question): Table {
  if (sort === undefined) return table;
  const keyOf = (cells: Cells): [number, number | string] => {
    const cell = cells[sort] ?? "";
    return cell === "" ? [0, 0] : Number.isNaN(Number(cell)) ? [2, cell] : [1, Number(cell)];
  };
  const rows = table.rows.map((cells) => ({ cells, key: keyOf(cells) }));
  rows.sort(
    ({ key: a }, { key: b }) =>
      (descending ? -1 : 1) * (a[0] - b[0] || Number(a[1] > b[1]) - Number(a[1] < b[1])),
  );
  const notices =
    table.total > rows.length ? [...table.notices, "Only these rows were sorted."] : table.notices;
  return { ...table, rows: rows.map(({ cells }) => cells), notices };
}

/** The cell under the first of these columns that the table has. Units and letter case do not count. */
export function cellOf(table: Table, cells: Cells, ...names: string[]): string | undefined {
  const plain = table.columns.map(({ name }) => name.toLowerCase());
  for (const name of names.map((given) => given.toLowerCase())) {
    const column = plain.findIndex((own) => own === name || own.startsWith(`${name} (`));
    if (column >= 0) return cells[column] ?? undefined;
  }
  return undefined;
}
