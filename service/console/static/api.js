// Calls to the service. Paths are relative, so the console also works under a proxy's prefix.

import { askForKey, keyHeaders } from "./key.js";

export class Api {
  /** `signal` ends the calls of a view that the user has left. */
  constructor(collection, signal) {
    this.collection = collection;
    this.signal = signal;
  }

  async call(method, path, { body, params } = {}) {
    const response = await this.#send(method, path, body, params);
    return JSON.parse(await response.text(), keepingLargeIntegers);
  }

  get(path, params) {
    return this.call("GET", path, { params });
  }

  post(path, body) {
    return this.call("POST", path, { body });
  }

  async thumbnail(id) {
    return (await this.#send("GET", `thumbnails/${encodeURIComponent(id)}`)).blob();
  }

  async #send(method, path, body, params) {
    const query = new URLSearchParams(params);
    if (this.collection) query.set("collection", this.collection);
    const headers = keyHeaders();
    if (body && !(body instanceof FormData)) {
      body = JSON.stringify(body);
      headers["Content-Type"] = "application/json";
    }
    const request = fetch(`${path}?${query}`, { method, headers, body, signal: this.signal });
    const response = await request.catch((error) => {
      throw error.name === "AbortError" ? error : new Error("the service cannot be reached");
    });
    if (response.status === 401) askForKey({ refused: true });
    if (!response.ok) throw await refusal(response);
    return response;
  }
}

async function refusal(response) {
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `the service answered with status ${response.status}`;
  return Object.assign(new Error(message), { status: response.status, code: error?.code });
}

/** Metadata may hold integers that a JavaScript number would round. */
function keepingLargeIntegers(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context ? JSON.rawJSON(context.source) : value;
}
