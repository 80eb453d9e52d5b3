import type { JSX } from "preact";

export function Tabs<Name extends string>(props: {
  names: readonly Name[];
  chosen: Name;
  onChoose: (name: Name) => void;
}): JSX.Element {
  return (
    <span class="tabs">
      {props.names.map((name) => (
        <button key={name} aria-pressed={name === props.chosen} onClick={() => props.onChoose(name)}>
          {name}
        </button>
      ))}
    </span>
  );
}
