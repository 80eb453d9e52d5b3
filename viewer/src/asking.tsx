// How a component asks for something, and what it shows meanwhile.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Answers, Question } from "./data/types";
import { sentence } from "./format";
import { edition, isIndexed, outage, source } from "./state";

export interface Asked<Answer> {
  answer?: Answer;
  error?: string;
}

// A report of a large trace takes seconds, so going back to a page should not ask again.
const kept = new Map<string, unknown>();
const mostKept = 40;

/**
 * It asks again when the question changes or the recording has grown, and cancels what is no longer wanted.
 * A null question asks nothing.
 */
export function useAnswer<Route extends keyof Answers>(
  route: Route,
  question: Question | null,
  delay = 0,
): Asked<Answers[Route]> {
  const topic = JSON.stringify([route, question]);
  // The index may have met damage, which the summary tells.
  const latest = `${edition.value} ${route === "summary" && isIndexed.value} ${outage.value}`;
  const [got, setGot] = useState<Asked<Answers[Route]> & { topic: string }>();
  // A slow answer is awaited even if the recording grows, or it would never come.
  const [busyWith, version] = [useRef(""), useRef("")];
  if (busyWith.current !== topic) version.current = latest;
  const key = topic + version.current;
  useEffect(() => {
    if (!question) return;
    // Another component may have got it since this one was drawn.
    if (kept.has(key)) return setGot({ answer: kept.get(key) as Answers[Route], topic });
    const cancel = new AbortController();
    const settle = (asked: Asked<Answers[Route]>): void => {
      if (cancel.signal.aborted) return;
      if (asked.answer !== undefined) kept.set(key, asked.answer);
      for (const old of [...kept.keys()].slice(0, -mostKept)) kept.delete(old);
      busyWith.current = "";
      setGot({ ...asked, topic });
    };
    busyWith.current = topic;
    const timer = setTimeout(() => {
      source.ask(route, question, cancel.signal).then(
        (answer) => settle({ answer }),
        (error) => settle({ error: sentence(error) }),
      );
    }, delay);
    return () => {
      clearTimeout(timer);
      cancel.abort();
      busyWith.current = "";
    };
  }, [key]);
  const held = useRef<Asked<Answers[Route]> & { topic: string }>({ topic: "" });
  if (kept.has(key)) held.current = { answer: kept.get(key) as Answers[Route], topic };
  else if (got?.topic === topic) held.current = got;
  return held.current.topic === topic ? held.current : {};
}

export function Awaited<Answer>(props: {
  asked: Asked<Answer>;
  children: (answer: Answer) => ComponentChildren;
}): JSX.Element {
  const { answer, error } = props.asked;
  if (answer !== undefined) return <>{props.children(answer)}</>;
  return error ? (
    <p class="error" role="alert">
      {error}
    </p>
  ) : (
    <p class="busy" role="status">
      Reading the trace…
    </p>
  );
}
