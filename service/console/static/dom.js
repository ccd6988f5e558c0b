// Building the page. Strings become text nodes or attribute values, and never markup.

/** `element("a.tile", {href, onclick}, "text", child)`. What is null or false is left out. */
export function element(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (isGiven(value)) node.setAttribute(name, value === true ? "" : value);
  }
  fill(node, children);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isGiven));
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}

export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(share, digits = 0) {
  return `${(100 * share).toFixed(digits)}%`;
}

/** Sorts as people do: "2" before "10". */
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
