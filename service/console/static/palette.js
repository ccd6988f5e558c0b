// The labels to choose from: a button and a digit key for the commonest, and a field for the rest.

import { byName, element, fill } from "./dom.js";

const KEYS = [..."1234567890"];

export class Palette {
  #labelOfKey = new Map();
  #known;
  #keysWork;

  /** `counts` gives each label's number of items. `choose` is called with a label. */
  constructor(counts, choose) {
    this.choose = choose;
    this.#known = new Set(Object.keys(counts));
    const commonest = [...this.#known].sort((a, b) => counts[b] - counts[a]).slice(0, KEYS.length);
    // A label that is a digit takes that key before any other can.
    const digitsFirst = (a, b) => KEYS.includes(b) - KEYS.includes(a) || byName(a, b);
    commonest.sort(digitsFirst).forEach((label) => this.#giveKey(label));

    this.buttons = element("div.palette", { role: "group", "aria-label": "Labels" });
    this.completions = element("datalist", { id: "known-labels" });
    this.input = element("input", {
      "aria-label": "Another label",
      placeholder: "Type another label",
      list: this.completions.id,
      autocomplete: "off",
      autocapitalize: "off",
    });
    const onsubmit = (event) => this.#submit(event);
    this.form = element(
      "form.row",
      { onsubmit },
      this.input,
      this.completions,
      element("button", {}, "Add"),
    );
    this.#draw();
  }

  labelOf(key) {
    return this.#keysWork ? this.#labelOfKey.get(key) : undefined;
  }

  /** Show which labels the present item has. */
  mark(labels) {
    for (const button of this.buttons.children) {
      button.setAttribute("aria-pressed", labels.includes(button.value));
    }
  }

  #giveKey(label) {
    const free = KEYS.filter((key) => !this.#labelOfKey.has(key));
    if (free.length) this.#labelOfKey.set(free.includes(label) ? label : free[0], label);
  }

  #submit(event) {
    event.preventDefault();
    const typed = this.input.value.trim();
    if (!typed) return;
    const sameWord = (known) => known.toLowerCase() === typed.toLowerCase();
    const label = this.#known.has(typed) ? typed : ([...this.#known].find(sameWord) ?? typed);
    if (!this.#known.has(label)) {
      this.#known.add(label);
      this.#giveKey(label);
      this.#draw();
    }
    this.input.value = "";
    this.choose(label);
  }

  #draw() {
    // Whoever begins to type the label 42 must not get the label of the key 4.
    this.#keysWork = ![...this.#known].some((label) => /^\d\d+$/.test(label));
    const button = ([key, label]) =>
      element(
        "button",
        {
          value: label,
          "aria-keyshortcuts": this.#keysWork && key,
          onclick: () => this.choose(label),
        },
        this.#keysWork && key !== label && element("kbd", { "aria-hidden": "true" }, key),
        element("bdi", {}, label),
      );
    fill(this.buttons, [...this.#labelOfKey].map(button));
    fill(
      this.completions,
      [...this.#known].sort(byName).map((value) => element("option", { value })),
    );
  }
}
