// What stands in for content: loading, nothing to show, or a failure.

import { element, fill } from "./dom.js";
import { askForKey } from "./key.js";

/** Fills `place` with what `build` gives, and until then or instead, with what is happening. */
export async function load(place, build) {
  place.setAttribute("aria-busy", "true");
  fill(place, element("p.loading", { role: "status" }, "Loading…"));
  try {
    fill(place, await build());
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(
      place,
      failure(error, () => load(place, build)),
    );
  }
  place.removeAttribute("aria-busy");
}

export function failure(error, retry) {
  const needsKey = error.status === 401 || error.code === "forbidden";
  const mayPass = retry && !(error.status < 500);
  return element(
    "div.notice.fault",
    { role: "alert" },
    element("p", {}, sentence(error.message)),
    needsKey && element("button", { onclick: () => askForKey() }, "Enter a key"),
    mayPass && element("button", { onclick: retry }, "Try again"),
  );
}

export function empty(title, ...explanation) {
  return element("div.empty", {}, element("h2", {}, title), explanation);
}

/** The service's messages may begin in lower case and end without a stop. */
export function sentence(message) {
  return message.replace(/^[a-z]/, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
}
