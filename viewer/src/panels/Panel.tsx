// Below the rows, about the selected event or time.
import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { lookFor, selectEvent } from "../actions";
import { Awaited, useAnswer } from "../asking";
import { complain } from "../connection";
import { cellOf } from "../data/tables";
import type { Interval } from "../data/types";
import { duration, instant, shortName, visible } from "../format";
import * as state from "../state";
import { EventPanel } from "./EventPanel";
import { Stacks, stackViews } from "./Stacks";
import { type Order, TableView } from "./TableView";
import { Tabs } from "./Tabs";

const rangeViews = ["Statistics", ...stackViews] as const;
const rangeView = signal<(typeof rangeViews)[number]>("Statistics");
const height = signal(Math.min(270, innerHeight / 3));

function Statistics({ range }: { range: Interval }): JSX.Element {
  const [order, onOrder] = useState<Order>({ sort: 0, descending: true });
  return (
    <Awaited asked={useAnswer("statistics", { ...range, ...order })}>
      {(table) => (
        <TableView
          {...{ table, order, onOrder }}
          actionOf={(cells) => () =>
            void lookFor([{ text: cellOf(table, cells, "Name") ?? "", match: "label" }], range.start).catch(
              complain,
            )
          }
        />
      )}
    </Awaited>
  );
}

function resize(event: PointerEvent): void {
  const handle = event.currentTarget as HTMLElement;
  if (event.type === "pointerdown") handle.setPointerCapture(event.pointerId);
  else if (handle.hasPointerCapture(event.pointerId))
    height.value = Math.min(Math.max(innerHeight - event.clientY, 40), innerHeight - 200);
}

export function Panel(): JSX.Element | null {
  const [event, range] = [state.event.value, state.range.value];
  const view = rangeView.value;
  if (!event && (!range || state.isDragging.value)) return null;
  return (
    <section class="panel" aria-label="Selection" style={{ height: `${height.value}px` }}>
      <div class="handle" onPointerDown={resize} onPointerMove={resize} />
      <header>
        {event && <h2 aria-live="polite">{visible(shortName(event.name)) || "Sample"}</h2>}
        {range && (
          <>
            <h2>{duration(range.end - range.start)}</h2>
            <span class="faint">
              from {instant(range.start)} to {instant(range.end)}, in all rows
            </span>
            <Tabs names={rangeViews} chosen={view} onChoose={(name) => (rangeView.value = name)} />
          </>
        )}
        <button class="close" aria-label="Close" onClick={() => selectEvent(null)}>
          ×
        </button>
      </header>
      <div class="content">
        {event && <EventPanel place={event} />}
        {range &&
          (view === "Statistics" ? <Statistics range={range} /> : <Stacks view={view} window={range} />)}
      </div>
    </section>
  );
}
