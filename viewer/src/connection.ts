// Keeps the model up to date while the index is built or the recording grows, and notices a lost server.
import { batch } from "@preact/signals";
import { ServerError } from "./data/server";
import { sentence } from "./format";
import { edition, event, model, notice, outage, source, status } from "./state";

let wake = (): void => {};

/** For what has no place of its own to fail in. The banner tells of an outage, and a new edition is no failure. */
export function complain(error: unknown): void {
  if (error instanceof ServerError && error.status === 409) wake();
  if (
    error instanceof ServerError ? error.status === 0 || error.status === 409 : error instanceof DOMException
  )
    return;
  notice.value = sentence(error);
}

async function refresh(wantsModel: boolean): Promise<void> {
  const known = model.value;
  const now = known.edition === 0 ? null : await source.ask("status");
  const isSame = now?.edition === known.edition && (now.progress === 1) === (known.progress === 1);
  const next = isSame && (now.revision === known.revision || !wantsModel) ? known : await source.ask("model");
  // Rows have other numbers in a new edition, and so may events.
  const selected = event.value;
  const moved =
    selected && next.edition !== edition.value
      ? await source.ask("place", { id: selected.id }).catch(() => null)
      : selected;
  batch(() => {
    model.value = next;
    status.value = next === known && now ? now : next;
    if (event.value === selected) event.value = moved?.start === selected?.start ? moved : null;
    outage.value = "";
  });
}

function explain(error: unknown): string {
  if (!(error instanceof ServerError) || error.status !== 0) return sentence(error);
  return "The server does not answer. If `timeloom view` has ended, start it again and open the address that it prints. If only a tunnel broke, this page will go on once it is back.";
}

export async function follow(): Promise<void> {
  // The model of 10,000 threads has megabytes, so a mere new row waits for its turn.
  for (let round = 0; ; ++round) {
    try {
      await refresh(round % 5 === 0 || model.value.nodes.length < 2000);
    } catch (error) {
      outage.value = explain(error);
    }
    if (source.isEmbedded) return;
    const isBusy = status.value.progress < 1 && !outage.value;
    await new Promise<void>((go) => setTimeout((wake = go), isBusy ? Math.min(30 * (round + 1), 400) : 1000));
  }
}
