// Saves the timeline as it is on the screen, with the names of its rows.
import { visible } from "../format";
import * as state from "../state";
import { axisHeight, baseLabel } from "./axis";
import { indentOf, noteOf } from "./Names";
import { Surface } from "./surface";

export function download(content: Blob, name: string): void {
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(content),
    download: name,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function savePicture(): void {
  const rows = document.querySelector<HTMLCanvasElement>(".rows canvas");
  if (!rows) return;
  const left = rows.offsetLeft;
  const canvas = document.createElement("canvas");
  const surface = new Surface(
    canvas,
    { width: left + rows.clientWidth, height: rows.clientHeight },
    state.view.value,
  );
  const { theme, context } = surface;
  surface.box(theme.page, 0, 0, surface.width, surface.height);
  for (const { line, y } of state.layout.value.onScreen(state.scroll.value, rows.clientHeight)) {
    const [x, top, label] = [
      surface.px(indentOf(line) + 4),
      surface.px(axisHeight + y),
      visible(line.node.label),
    ];
    surface.box(
      line.node.kind === "row" ? theme.page : theme.panel,
      0,
      top,
      surface.width,
      surface.px(line.height),
    );
    surface.text(theme.text, label, x, top + surface.px(11));
    surface.text(
      theme.faint,
      visible(noteOf(line)),
      x + context.measureText(`${label}  `).width,
      top + surface.px(11),
    );
  }
  surface.box(theme.panel, 0, 0, surface.width, surface.px(axisHeight));
  surface.text(theme.faint, baseLabel(state.view.value, rows.clientWidth), surface.px(8), surface.px(12));
  context.drawImage(rows, surface.px(left), 0);
  canvas.toBlob(
    (picture) => picture && download(picture, `${state.model.value.title.replace(/\.\w+$/, "")}.png`),
  );
}
