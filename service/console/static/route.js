// Where the user is. It lives in the address, so that links and the Back button work.

export function currentRoute() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** A link to `{view, id, label, photo}`, in the same collection unless one is given. */
export function linkTo(place) {
  const route = { collection: currentRoute().collection, ...place };
  return `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}`;
}

export function goTo(place) {
  location.hash = linkTo(place);
}

/** Draw the present view afresh. */
export function reload() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
