// The items being labelled, the place among them, and the saving of labels.

import { Api } from "./api.js";

export const ROUND = 12;
const MOST_SUGGESTIONS = 1000;

export class Queue {
  items = [];
  position = 0;
  #saved = new Map();
  #saving = Promise.resolve();

  constructor(api) {
    this.api = api;
    // With no signal, a label is still saved if the user leaves the view at once.
    this.writer = new Api(api.collection);
  }

  get current() {
    return this.items[this.position];
  }

  /** How many items have other labels than they came with, as far as the service has confirmed. */
  get changed() {
    return [...this.#saved.values()].filter(({ first, last }) => String(first) !== String(last))
      .length;
  }

  add(items) {
    for (const item of items) {
      this.items.push(item);
      this.#saved.set(item.id, { first: item.labels, last: item.labels });
    }
  }

  /** Fill up the round with suggestions. Skipped items are suggested again, and left out here. */
  async extend() {
    await this.#saving;
    const skipped = this.items.filter((item) => !item.labels.length).length;
    const limit = Math.min(skipped + ROUND, MOST_SUGGESTIONS);
    const { items } = await this.api.get("labels/suggestions", { limit });
    const unseen = items.filter((item) => !this.#saved.has(item.id));
    this.add(unseen.slice(0, ROUND - (this.items.length % ROUND)));
  }

  /** Takes effect here at once, is saved in turn, and is taken back if the service refuses it. */
  label(item, labels) {
    const saved = this.#saved.get(item.id);
    item.labels = labels;
    const saving = this.#saving.then(async () => {
      try {
        await this.writer.post("update", { items: [{ id: item.id, labels }] });
        saved.last = labels;
      } catch (error) {
        if (item.labels === labels) item.labels = saved.last;
        throw error;
      }
    });
    this.#saving = saving.catch(() => {});
    return saving;
  }
}
