// Holds the tiles for the lines on the screen. A frame draws whatever is here, at whatever level of detail,
// and the feed then fetches what was lacking, one request at a time. So moving never waits for the network.
import { complain } from "../connection";
import { ServerError } from "../data/server";
import type { Interval, Lane, Look, Strip, Tile, TileRequest } from "../data/types";
import { source } from "../state";
import { shiftFor } from "./window";

export interface Wish {
  window: Interval;
  pixels: number;
  rows: Map<number, number>;
  groups: Set<number>;
  edition: number;
  /** It changes whenever the server knows more. */
  stamp: string;
}

export interface Held<Content> {
  content: Content;
  looks: Look[];
  request: TileRequest;
  detail: Tile["detail"];
  stamp: string;
}

// The server's limits.
const mostRows = 1024;
const mostPieces = 4e6;
const mostCells = 16384;
const latest = 2 ** 61 - 1024;
// Of the window, on each side, so that a pan starts with no gap.
const margin = 0.1;

export class Feed {
  readonly rows = new Map<number, Held<Lane[]> & { levels: number }>();
  readonly strips = new Map<number, Held<Strip>>();
  /** Whether all that was wished for is here, and at which detail. */
  detail: Tile["detail"] | "loading" = "loading";

  private isBusy = false;
  private patience = 0;

  constructor(private readonly onChange: () => void) {}

  /** `wider` also has the lines far above and below, which are fetched along once the rows scroll. */
  wish(wish: Wish, wider = (): Wish => wish): void {
    clearTimeout(this.patience);
    const request = this.requestFor(wish);
    const size = ({ rows, groups }: TileRequest): number => rows.length + groups.length;
    const lacking = this.lackingOf(request, wish);
    if (size(lacking) > 0) {
      this.detail = "loading";
      if (this.isBusy) return;
      const ahead = size(lacking) < size(request) ? wider() : wish;
      const more = this.requestFor(ahead);
      const fits = more.shift === request.shift && size(more) < mostRows;
      void (fits ? this.fetch(this.lackingOf(more, ahead), ahead) : this.fetch(lacking, wish));
      return;
    }
    const details = [
      ...request.rows.map(([row]) => this.rows.get(row)),
      ...request.groups.map((group) => this.strips.get(group)),
    ].map((held) => held?.detail);
    this.detail = details.includes("slow") ? "slow" : details.includes("coarse") ? "coarse" : "full";
    if (this.detail === "slow")
      this.patience = window.setTimeout(() => void this.fetch({ ...request, isPatient: true }, wish), 50);
  }

  stop(): void {
    clearTimeout(this.patience);
  }

  private lackingOf(request: TileRequest, { stamp, window }: Wish): TileRequest {
    const serves = (held?: Held<unknown>): boolean =>
      held?.stamp === stamp &&
      held.request.shift === request.shift &&
      held.request.start <= window.start &&
      held.request.end >= window.end;
    return {
      ...request,
      rows: request.rows.filter(
        ([row, levels]) => !serves(this.rows.get(row)) || (this.rows.get(row)?.levels ?? 0) < levels,
      ),
      groups: request.groups.filter((group) => !serves(this.strips.get(group))),
    };
  }

  private requestFor({ window, pixels, edition, ...wish }: Wish): TileRequest {
    const extra = (window.end - window.start) * margin;
    const [start, end] = [
      Math.max(Math.floor(window.start - extra), -latest),
      Math.min(Math.ceil(window.end + extra), latest),
    ];
    const rows = [...wish.rows].slice(0, mostRows);
    const groups = [...wish.groups].slice(0, mostRows - rows.length);
    const lanes = rows.reduce((sum, [, levels]) => sum + levels, groups.length);
    let shift = shiftFor(window, pixels);
    while ((end - start) / 2 ** shift > Math.min(mostCells, mostPieces / lanes)) ++shift;
    return { edition, start, end, shift, rows, groups, isPatient: false };
  }

  private async fetch(request: TileRequest, wish: Wish): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    try {
      this.keep(await source.tile(request), request, wish);
    } catch (error) {
      complain(error);
      await new Promise((go) =>
        setTimeout(go, error instanceof ServerError && error.status === 409 ? 50 : 500),
      );
    }
    this.isBusy = false;
    this.onChange();
  }

  private keep(tile: Tile, request: TileRequest, wish: Wish): void {
    for (const row of this.rows.keys()) if (!wish.rows.has(row)) this.rows.delete(row);
    for (const group of this.strips.keys()) if (!wish.groups.has(group)) this.strips.delete(group);
    const detail = request.isPatient && tile.detail === "slow" ? "coarse" : tile.detail;
    const shared = { looks: tile.looks, request, detail, stamp: wish.stamp };
    request.rows.forEach(([row, levels], i) =>
      this.rows.set(row, { ...shared, levels, content: tile.rows[i] ?? [] }),
    );
    request.groups.forEach((group, i) =>
      this.strips.set(group, { ...shared, content: tile.strips[i] ?? [] }),
    );
  }
}
