// @ts-check
// The address holds all that a page shows, so that any view can be shared as a link.

/** @typedef {Record<string, string>} Params An empty value stands for the default, and is left out. */

/** @param {string} name */
export const param = name => new URLSearchParams(location.search).get(name) ?? '';

/**
 * A parameter that must be one of a table's keys, of which the first is the default.
 * @template {string} K
 * @param {string} name
 * @param {Record<K, unknown>} choices
 */
export const choice = (name, choices) => /** @type {K} */ (Object.hasOwn(choices, param(name)) ? param(name) : Object.keys(choices)[0]);

/** This address, with some parameters changed. @param {Params} changes */
export function withParams(changes) {
  const params = Object.entries({...Object.fromEntries(new URLSearchParams(location.search)), ...changes}).filter(([, value]) => value);
  return location.pathname + (params.length ? `?${new URLSearchParams(params)}` : '');
}

/** How many links have been followed. It tells of one that led to the same address. */
export let visits = 0;

/**
 * @param {string} address
 * @param {{replace?: boolean}} options replace adds no step to the browser's history
 */
export function go(address, {replace = false} = {}) {
  visits++;
  notePlace();
  const here = new URL(address, location.href).href === location.href;
  history[replace || here ? 'replaceState' : 'pushState'](null, '', address);
  refresh();
}

/** The browser cannot scroll back to where a page was left, since its content comes later. */
export const notePlace = () => history.replaceState({scrolled: scrollY}, '');

/** @returns {number} how far down this step of the history was left */
export const place = () => history.state?.scrolled ?? 0;

/** Has the page read its address and its data again, at once. */
export function refresh() {
  dispatchEvent(new Event('refresh'));
}

/** @param {string} id */
export const appAddress = id => `/apps/${encodeURIComponent(id)}`;

/** @param {string} name */
export const nodeAddress = name => `/nodes/${encodeURIComponent(name)}`;

/** @param {Params} filters */
export const appsAddress = filters => `/apps?${new URLSearchParams(filters)}`;

/** @param {string} id a container's */
export const appOf = id => id.replace(/^container_(?:e\d+_)?(\d+_\d+)_.*/, 'application_$1');

/** @param {string} id a container's */
export const logAddress = id => `${appAddress(appOf(id))}?${new URLSearchParams({container: id})}`;

/** Returns a user's URL only if it leads to a web page: any other scheme could run a script. @param {string} text */
export function webURL(text) {
  const url = URL.canParse(text) ? new URL(text) : null;
  return url && ['http:', 'https:'].includes(url.protocol) ? url.href : null;
}
