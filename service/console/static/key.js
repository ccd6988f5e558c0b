// Asking for the key, and keeping it for as long as the tab is open.

import { reload } from "./route.js";

const STORED_AS = "hashkin-key";
const dialog = document.querySelector("#key-dialog");
const form = dialog.querySelector("form");
const changeButton = document.querySelector("#change-key");
const forgetButton = document.querySelector("#forget-key");

const storedKey = () => sessionStorage.getItem(STORED_AS);

export function keyHeaders() {
  if (!storedKey()) return {};
  // A header holds bytes, and the service reads them as UTF-8.
  return { "X-API-Key": String.fromCharCode(...new TextEncoder().encode(storedKey())) };
}

export function askForKey({ refused = false } = {}) {
  if (dialog.open) return;
  form.reset();
  forgetButton.hidden = !storedKey();
  document.querySelector("#key-fault").textContent =
    refused && storedKey() ? "That key is wrong." : "";
  dialog.showModal();
}

function useKey(key) {
  sessionStorage.setItem(STORED_AS, key);
  changeButton.hidden = !key;
  dialog.close();
  reload();
}

form.onsubmit = (event) => {
  event.preventDefault();
  useKey(form.elements.key.value.trim());
};
forgetButton.onclick = () => useKey("");
changeButton.onclick = () => askForKey();
changeButton.hidden = !storedKey();
