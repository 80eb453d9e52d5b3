// How the durations of one name are spread.
import type { JSX } from "preact";
import { revealId } from "../actions";
import type { Durations } from "../data/types";
import { countOf, duration, grouped, percent } from "../format";
import { binsOf, quantile } from "./histogram";

function verdict(all: Durations, own: number): string {
  if (own >= all.max) return "This is the longest.";
  return own <= all.min
    ? "This is the shortest."
    : `This one is longer than ${percent(all.shorter / (all.count - 1))} of the others.`;
}

/** `own` is the duration to point out, which `all` was asked with as `than`. */
export function Spread({ all, own }: { all: Durations; own?: number }): JSX.Element {
  if (all.matches === 0) return <></>;
  if (all.count === 0)
    return <p class="faint">{countOf(all.matches, "event")}, with no duration to compare.</p>;
  if (all.count === 1)
    return <p class="faint">There is only one{own === undefined && `, of ${duration(all.max)}`}.</p>;
  const bins = binsOf(all, 48);
  const tallest = Math.max(...bins.map(({ count }) => count));
  const ownBin = own === undefined ? -1 : bins.findLastIndex(({ least }) => least <= own);
  return (
    <div class="spread">
      {own !== undefined && <p>{verdict(all, own)}</p>}
      <div class="histogram" role="img" aria-label="Histogram of durations">
        {bins.map(({ least, most, count }, i) => (
          <span
            key={i}
            class={i === ownBin ? "own" : ""}
            title={`${grouped(count)} from ${duration(least)} to ${duration(most)}`}
          >
            <i style={{ height: count > 0 ? `max(2px, ${(100 * count) / tallest}%)` : "0" }} />
          </span>
        ))}
      </div>
      <div class="ends">
        <span>{duration(all.min)}</span>
        <span>log scale</span>
        <button class="link" title="Go to the longest" onClick={() => revealId(all.longest)}>
          {duration(all.max)}
        </button>
      </div>
      <dl class="figures">
        <div>
          <dt>Count</dt>
          <dd>{grouped(all.count)}</dd>
        </div>
        <div>
          <dt>Total</dt>
          <dd>{duration(all.total)}</dd>
        </div>
        <div>
          <dt>Mean</dt>
          <dd>{duration(all.total / all.count)}</dd>
        </div>
        <div>
          <dt>Median</dt>
          <dd>≈ {duration((quantile(all, 0.5) + quantile(all, 0.5 + 0.25 / all.count)) / 2)}</dd>
        </div>
        <div>
          <dt>99th</dt>
          <dd>≈ {duration(quantile(all, 0.99))}</dd>
        </div>
      </dl>
    </div>
  );
}
