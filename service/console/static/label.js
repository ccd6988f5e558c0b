// The label view: one suggested item at a time, labelled with one key.

import { counted, element, fill } from "./dom.js";
import { givenLabel, labelsOf, metadataList, picture, prediction, spoken, tile } from "./items.js";
import { retrainButton } from "./job.js";
import { Palette } from "./palette.js";
import { Queue, ROUND } from "./queue.js";
import { empty, failure, load } from "./states.js";

export async function labelView(page) {
  const queue = new Queue(page.api);
  if (page.route.id) queue.add((await page.api.post("get", { ids: [page.route.id] })).items);
  await queue.extend();
  return new Desk(page, queue).parts;
}

class Desk {
  #tiles = new Map();
  #unsaved = new Map();
  #shown;

  constructor(page, queue) {
    this.page = page;
    this.queue = queue;
    this.palette = new Palette(page.stats.labels, (label) => this.#choose(label));
    this.frame = element("div.stage");
    this.facts = element("div.facts", { "aria-live": "polite" });
    this.faults = element("div");
    this.tally = element("p.muted", { role: "status" });
    this.strip = element("div.grid.strip", { role: "group", "aria-label": "This round" });
    this.several = element("input", { type: "checkbox" });
    this.actions = new Map([
      ["Enter", action("Enter", "↵", "Accept prediction", () => this.#accept())],
      ["ArrowLeft", action("ArrowLeft", "←", "Back", () => this.#moveTo(queue.position - 1))],
      ["ArrowRight", action("ArrowRight", "→", "Next", () => this.#moveTo(queue.position + 1))],
      ["Backspace", action("Backspace", "⌫", "Clear", () => this.#save([]))],
    ]);
    this.desk = element(
      "section.desk",
      { "aria-label": "Item to label", tabindex: -1 },
      this.frame,
      this.#controls(),
    );
    const heading = element(
      "div.heading",
      {},
      element("h2", {}, "Most worth labelling"),
      this.tally,
      retrainButton(page),
    );
    this.parts = [heading, this.faults, this.desk, this.strip];
    addEventListener("keydown", (event) => this.#onKey(event), { signal: page.api.signal });
    this.#draw();
  }

  #controls() {
    return element(
      "div.controls",
      {},
      this.facts,
      this.palette.buttons,
      this.palette.form,
      element("label.check", {}, this.several, "Several labels an item"),
      element("div.row.actions", {}, [...this.actions.values()]),
    );
  }

  #onKey(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog, select")) return;
    if (target === this.palette.input) {
      if (key === "Escape") this.#takeFocus();
      return;
    }
    if ((key === "Enter" || key === " ") && target.closest("a, button, input")) return;
    const label = this.palette.labelOf(key);
    if (label === undefined && !this.actions.has(key)) {
      if (key === "/") event.preventDefault();
      if (/^[\p{L}\p{N}/]$/u.test(key)) this.palette.input.focus();
      return;
    }
    event.preventDefault();
    if (event.repeat) return; // a key held down must not label a run of unseen items
    if (label === undefined) this.actions.get(key).click();
    else this.#choose(label);
  }

  /** From a button or the field, so that Enter and the digits mean what they show. */
  #takeFocus() {
    this.desk.focus({ preventScroll: true });
  }

  #accept() {
    const { labels, predicted_label: predicted } = this.queue.current;
    if (!labels.includes(predicted)) this.#choose(predicted);
    else this.#moveTo(this.queue.position + 1);
  }

  #choose(label) {
    const labels = this.queue.current?.labels;
    if (!labels) return;
    if (this.several.checked) {
      this.#save(
        labels.includes(label) ? labels.filter((own) => own !== label) : [...labels, label],
      );
    } else {
      this.#save([label]);
      this.#moveTo(this.queue.position + 1);
    }
  }

  async #save(labels, item = this.queue.current) {
    const saving = this.queue.label(item, labels);
    this.#takeFocus();
    this.#draw();
    try {
      await saving;
      this.#unsaved.delete(item);
      this.page.refreshSummary();
    } catch (error) {
      error.message = `the labels of “${item.id}” were not saved: ${error.message}`;
      this.#unsaved.set(
        item,
        failure(error, () => this.#save(labels, item)),
      );
    }
    fill(this.faults, [...this.#unsaved.values()]);
    this.#draw();
  }

  #moveTo(position) {
    const { queue } = this;
    const wasAtEnd = !queue.current;
    queue.position = position;
    this.#takeFocus();
    this.#draw();
    if (queue.current || wasAtEnd) return;
    const waiting = element("div");
    fill(this.frame, waiting);
    load(waiting, async () => {
      await queue.extend();
      this.#draw();
      return nothingLeft();
    });
  }

  #draw() {
    const { current: item, position, changed } = this.queue;
    if (item !== this.#shown || !this.frame.children.length) {
      fill(this.frame, item ? picture(this.page, item) : nothingLeft());
      if (item?.labels.length > 1) this.several.checked = true;
      this.#shown = item;
    }
    fill(this.facts, item && facts(item));
    this.tally.textContent = changed ? `${counted(changed, "item")} saved` : "";
    this.palette.mark(item?.labels ?? []);
    this.actions.get("Enter").disabled = !item?.predicted_label;
    this.actions.get("ArrowLeft").disabled = position === 0;
    this.actions.get("ArrowRight").disabled = !item;
    this.actions.get("Backspace").disabled = !item?.labels.length;
    this.#drawStrip();
  }

  #drawStrip() {
    const { items, position } = this.queue;
    const start = ROUND * Math.floor(Math.min(position, items.length - 1) / ROUND);
    const tiles = items.slice(start, start + ROUND).map((item, offset) => {
      const onclick = () => this.#moveTo(start + offset);
      const own = this.#tiles.get(item) ?? tile(this.page, item, "button", { onclick });
      own.lastChild.replaceWith(labelsOf(item));
      own.setAttribute("aria-label", spoken(item));
      own.setAttribute("aria-current", start + offset === position);
      return [item, own];
    });
    this.#tiles = new Map(tiles);
    fill(this.strip, [...this.#tiles.values()]);
  }
}

function action(key, symbol, text, onclick) {
  const hint = element("kbd", { "aria-hidden": "true" }, symbol);
  return element("button", { onclick, "aria-keyshortcuts": key }, hint, text);
}

function facts(item) {
  const given = item.labels.length
    ? item.labels.map(givenLabel)
    : element("span.muted", {}, "No label yet");
  return [
    element("h3", {}, item.id),
    element("p.chips", {}, given, prediction(item)),
    metadataList(item),
  ];
}

function nothingLeft() {
  return empty(
    "Nothing left to suggest",
    element("p", {}, "Every item has a label, or was skipped."),
  );
}
