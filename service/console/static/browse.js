// The collection's items, a page at a time. A click on one searches with it.

import { byName, element } from "./dom.js";
import { legend, tile } from "./items.js";
import { goTo, linkTo } from "./route.js";
import { empty, load } from "./states.js";

const PAGE_ITEMS = 54;

export function browser(page) {
  const grid = element("div.grid.browse");
  const foot = element("div.foot");
  const filter = JSON.stringify(page.route.label ? { $label: page.route.label } : {});

  async function showPage(cursor) {
    const { items, next_cursor: next } = await page.api.get("items", {
      limit: PAGE_ITEMS,
      cursor,
      filter,
    });
    const tiles = items.map((item) => searchTile(page, item));
    grid.append(...tiles);
    if (cursor) tiles[0]?.focus({ preventScroll: true });
    if (!grid.children.length) return empty("No item has this label");
    const onclick = () => load(foot, () => showPage(next));
    return next !== null && element("button", { onclick }, "Show more");
  }

  load(foot, () => showPage(""));
  const title = element("h2", {}, "Pick an item to find its kin");
  return [element("div.heading", {}, title, labelFilter(page), legend()), grid, foot];
}

export function searchTile(page, item) {
  return tile(page, item, "a", { href: linkTo({ view: "search", id: item.id }) });
}

function labelFilter({ stats, route }) {
  const labels = Object.keys(stats.labels).sort(byName);
  if (!labels.length) return null;
  const option = (label) =>
    element(
      "option",
      { value: label, selected: label === route.label },
      `${label} (${stats.labels[label]})`,
    );
  return element(
    "select",
    { "aria-label": "Given label", onchange: (event) => goTo({ label: event.target.value }) },
    element("option", { value: "" }, "All items"),
    labels.map(option),
  );
}
