// Taking a photograph to search with: dropped anywhere, pasted, or chosen.

import { element } from "./dom.js";
import { goTo } from "./route.js";

// Kept by a name in the address, so that Back returns to a photograph's results.
const photos = new Map();

export const photoNamed = (name) => photos.get(name);

function searchWith(files) {
  if (!files.length) return;
  const name = String(Date.now());
  photos.set(name, files[0]);
  goTo({ view: "search", photo: name });
}

export function photoChooser() {
  const onchange = () => searchWith(input.files);
  const input = element("input.unseen", { type: "file", accept: "image/*", onchange });
  return element(
    "label.chooser",
    {},
    input,
    element("strong", {}, "Choose a photograph"),
    element("span.wide-only", {}, ", or drop or paste one anywhere"),
  );
}

export function acceptPhotos() {
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  const holdsFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", (event) => highlight(event.relatedTarget && holdsFiles(event)));
  addEventListener("drop", (event) => {
    if (!holdsFiles(event)) return;
    event.preventDefault();
    highlight(false);
    searchWith(event.dataTransfer.files);
  });
  addEventListener("paste", (event) => searchWith(event.clipboardData.files));
}
