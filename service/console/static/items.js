// How an item is shown: its picture, its labels, and its tile in a grid.

import { element, percent } from "./dom.js";

const METADATA_LINES = 3;

/** The thumbnail, or else the id and some metadata. A script fetches it, to send the key. */
export function picture({ api, stats }, item) {
  const frame = element("div.picture");
  const describe = () => frame.replaceChildren(description(item));
  if (!stats.thumbnails) describe();
  else
    api
      .thumbnail(item.id)
      .then(imageOf)
      .then((image) => frame.append(image), describe);
  return frame;
}

export async function imageOf(blob) {
  const image = element("img", { src: URL.createObjectURL(blob), alt: "", draggable: "false" });
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}

function description(item) {
  const lines = [...distance(item), ...fields(item)].slice(0, METADATA_LINES);
  return element(
    "div.description",
    {},
    element("strong", {}, item.id),
    lines.map(([name, value]) => element("span", {}, `${name}: ${value}`)),
  );
}

function distance(item) {
  return item.distance === undefined ? [] : [["distance", Number(item.distance.toPrecision(3))]];
}

function fields(item) {
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return Object.entries(item.metadata).map(([name, value]) => [name, text(value)]);
}

export function metadataList(item) {
  const entry = ([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value));
  return element("dl.metadata", {}, fields(item).map(entry));
}

export function givenLabel(label) {
  return element("span.chip.given", { title: `Given label: ${label}` }, element("bdi", {}, label));
}

/** Outlined, slanted and with a question mark, so that it cannot pass for a given label. */
export function prediction({ predicted_label: label, confidence }) {
  if (label === null) return null;
  const sureness = confidence === null ? "" : percent(confidence);
  return element(
    "span.chip.predicted",
    { title: `Predicted: ${label} ${sureness}` },
    element("bdi", {}, label),
    "?",
    element("span.sureness", {}, sureness),
  );
}

/** The given labels, or the prediction where there are none. */
export function labelsOf(item) {
  return element(
    "span.chips",
    {},
    item.labels.length ? item.labels.map(givenLabel) : prediction(item),
  );
}

/** `kind` is "a" or "button", and `attributes` say what it does. */
export function tile(page, item, kind, attributes) {
  const title = [item.id, ...distance(item).map((entry) => entry.join(": "))].join("\n");
  const named = { title, "aria-label": spoken(item) };
  return element(`${kind}.tile`, { ...named, ...attributes }, picture(page, item), labelsOf(item));
}

export function spoken({ id, labels, predicted_label: predicted }) {
  if (labels.length) return `${id}, labelled ${labels.join(", ")}`;
  return predicted === null ? `${id}, unlabelled` : `${id}, predicted ${predicted}`;
}

export function legend(...more) {
  return element(
    "p.legend",
    {},
    element("span.chip.given", {}, "given label"),
    element("span.chip.predicted", {}, "prediction?"),
    more,
  );
}
