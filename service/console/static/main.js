// Draws the header, and the view that the address names.

import { Api } from "./api.js";
import { counted, element, fill } from "./dom.js";
import { jobs, resumeJob } from "./job.js";
import { labelView } from "./label.js";
import { modelsView } from "./models.js";
import { acceptPhotos } from "./photos.js";
import { currentRoute, goTo, linkTo, reload } from "./route.js";
import { searchView } from "./search.js";
import { empty, load } from "./states.js";

const VIEWS = new Map([
  ["search", searchView],
  ["label", labelView],
  ["models", modelsView],
]);
const SUMMARY_DELAY_MILLISECONDS = 500;

const main = document.querySelector("main");
const chooser = document.querySelector("#collections");
const summary = document.querySelector("#summary");

let visit = new AbortController();
let page = null;
let summaryTimer;

const viewName = () => (VIEWS.has(currentRoute().view) ? currentRoute().view : "search");

function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  // Each visit has its own place, so that a slow one cannot draw over the next.
  const place = element("div");
  if (main.contains(document.activeElement) || document.activeElement.dataset.view) main.focus();
  fill(main, place);
  scrollTo(0, 0);
  drawLinks();
  load(place, () => build(signal));
}

async function build(signal) {
  const { collections } = await new Api(null, signal).get("collections");
  const name = chosenCollection(collections);
  drawChooser(
    collections.map((collection) => collection.name),
    name,
  );
  summary.textContent = "";
  if (!name) return welcome("There is no collection yet");
  history.replaceState(null, "", linkTo({ ...currentRoute(), collection: name }));
  drawLinks();
  const api = new Api(name, signal);
  page = { api, route: currentRoute(), stats: await api.get("stats"), refreshSummary };
  drawSummary(page.stats);
  resumeJob(page);
  if (!page.stats.items) return welcome("This collection is empty");
  return [element("h1.unseen", {}, document.title), await VIEWS.get(viewName())(page)];
}

function chosenCollection(collections) {
  const usual = collections.find(({ name, items }) => name === "default" && items);
  return (
    currentRoute().collection ??
    (usual ?? collections.find(({ items }) => items) ?? collections[0])?.name
  );
}

function drawChooser(names, chosen) {
  const shown = chosen ? new Set([...names, chosen]) : [];
  fill(
    chooser,
    [...shown].map((name) => element("option", { value: name, selected: name === chosen }, name)),
  );
  chooser.hidden = !chosen;
}

function drawLinks() {
  document.querySelector("#home").href = linkTo({});
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.dataset.view === viewName();
    link.href = linkTo({ view: link.dataset.view });
    link.setAttribute("aria-current", isCurrent ? "page" : "false");
    if (isCurrent) document.title = `${link.textContent} · hashkin`;
  }
}

function drawSummary({ items, labelled, model }) {
  const trained = model === null ? "no model" : `model ${model}`;
  summary.textContent = `${counted(items, "item")} · ${labelled.toLocaleString("en")} labelled · ${trained}`;
}

/** Once the user pauses. If it fails, the last figures stay. */
function refreshSummary() {
  clearTimeout(summaryTimer);
  const refresh = () => page.api.get("stats").then(drawSummary, () => {});
  summaryTimer = setTimeout(refresh, SUMMARY_DELAY_MILLISECONDS);
}

function welcome(title) {
  return empty(
    title,
    element(
      "p",
      {},
      "Import a folder of photographs or a file of vectors, in the service’s data folder:",
    ),
    element("pre", {}, "hashkin import photos/\nhashkin import features.npz"),
    element("button", { onclick: reload }, "Look again"),
  );
}

chooser.onchange = () => goTo({ collection: chooser.value, view: viewName() });
// The item being labelled must not change under the user's fingers.
jobs.addEventListener("ended", () => (viewName() === "label" ? refreshSummary() : show()));
addEventListener("hashchange", show);
acceptPhotos();
show();
