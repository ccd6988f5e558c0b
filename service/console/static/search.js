// The search view: an item or a photograph, and the two modes' answers side by side.

import { browser, searchTile } from "./browse.js";
import { element } from "./dom.js";
import { givenLabel, imageOf, legend, metadataList, picture, prediction } from "./items.js";
import { photoChooser, photoNamed } from "./photos.js";
import { goTo, linkTo } from "./route.js";
import { empty, load } from "./states.js";

const RESULTS = 20;
const MOST_RESULTS = 200;

export function searchView(page) {
  const photo = photoNamed(page.route.photo);
  if (!photo && !page.route.id) return [toolbar(page), browser(page)];
  const [place, results] = [element("div"), element("div")];
  load(place, async () => {
    const subject = photo ? photoSubject(page, photo) : await itemSubject(page, page.route.id);
    load(results, () => comparison(page, subject.search));
    return [subject.card, results];
  });
  return [toolbar(page), place];
}

function toolbar({ stats }) {
  const input = element("input", {
    "aria-label": "Item id",
    placeholder: "An item’s id",
    required: true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    goTo({ view: "search", id: input.value });
  };
  return element(
    "div.toolbar",
    {},
    stats.embedder && photoChooser(),
    element("form.row", { role: "search", onsubmit }, input, element("button", {}, "Search")),
  );
}

async function itemSubject(page, id) {
  const {
    items: [item],
  } = await page.api.post("get", { ids: [id] });
  if (!item) throw Object.assign(new Error(`there is no item “${id}”`), { status: 404 });
  const edit = element("a", { href: linkTo({ view: "label", id }) }, "Edit labels");
  const labels = element("p.chips", {}, item.labels.map(givenLabel), prediction(item), edit);
  return {
    card: card(page.stats.thumbnails && picture(page, item), id, labels, metadataList(item)),
    search: (options) => page.api.post("query", { id, ...options }),
  };
}

function photoSubject(page, photo) {
  const frame = element("div.picture");
  // The service reads some formats that a browser cannot draw.
  imageOf(photo).then(
    (image) => frame.append(image),
    () => frame.remove(),
  );
  function search(options) {
    const form = new FormData();
    form.append("file", photo);
    form.append("options", JSON.stringify(options));
    return page.api.post("query/image", form);
  }
  const note = element("p.muted", {}, "The service does not keep this photograph.");
  return { card: card(frame, photo.name, note), search };
}

function card(frame, name, ...details) {
  const text = element(
    "div",
    {},
    element("p.eyebrow", {}, "Nearest to"),
    element("h2", {}, name),
    details,
  );
  return element(
    "section.subject",
    { "aria-label": "Query" },
    frame,
    text,
    legend(element("span.mark", {}, "on one side only")),
  );
}

async function comparison(page, search) {
  const [sides, foot] = [element("div.sides"), element("div.foot")];

  async function show(k) {
    const [semantic, exact] = await Promise.all(
      ["semantic", "exact"].map((mode) => search({ mode, k })),
    );
    sides.replaceChildren(
      side(page, "semantic", semanticNote(semantic.model), semantic.results, exact.results),
      side(page, "exact", "Likeness alone, by brute force", exact.results, semantic.results),
    );
    const onclick = () => load(foot, () => show(k + RESULTS));
    return (
      exact.results.length === k && k < MOST_RESULTS && element("button", { onclick }, "Show more")
    );
  }

  foot.append((await show(RESULTS)) || "");
  return [sides, foot];
}

function semanticNote(model) {
  if (model !== null) return `Category and likeness, by model ${model}`;
  return [
    "The same as exact until you ",
    element("a", { href: linkTo({ view: "models" }) }, "train a model"),
  ];
}

function side(page, mode, note, results, others) {
  const shared = new Set(others.map((other) => other.id));
  const tiles = results.map((result) => searchTile(page, result));
  tiles.forEach((tile, rank) => tile.classList.toggle("only-here", !shared.has(results[rank].id)));
  return element(
    `section.side.${mode}`,
    { "aria-label": `${mode} results` },
    element("header", {}, element("h3", {}, mode), element("p.muted", {}, note)),
    element("div.grid", {}, tiles),
    !results.length && empty("There is no other item"),
  );
}
