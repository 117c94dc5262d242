// @ts-check
// The token, which `weft ui` hands over in a link's fragment, since browsers send that to no server.

import {MINUTE} from './format.js';

const TOKEN = 'weft.token', WANTED = 'weft.wanted';

/** How long a page that asked for a sign-in is still where the sign-in leads. */
const WANTED_FOR = 15 * MINUTE;

export const token = () => localStorage.getItem(TOKEN);

export const forgetToken = () => localStorage.removeItem(TOKEN);

/** Notes this address, since the sign-in link may be opened in another tab. */
export function wantThisPage() {
  localStorage.setItem(WANTED, JSON.stringify({address: location.pathname + location.search, at: Date.now()}));
}

/** Moves a token out of the address, and goes on to the page that was wanted. It reports whether there was one. */
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!given) return false;
  const here = location.pathname + location.search;
  const wanted = JSON.parse(localStorage.getItem(WANTED) ?? 'null');
  localStorage.removeItem(WANTED);
  localStorage.setItem(TOKEN, given.replace(/[^!-~]/g, '')); // anything else cannot be sent in a header
  history.replaceState(null, '', location.origin + (here === '/' && Date.now() - wanted?.at < WANTED_FOR ? wanted.address : here));
  return true;
}

/** @param {() => void} changed is called when another tab signs in or out */
export function onTokenChange(changed) {
  addEventListener('storage', event => event.key === TOKEN && changed());
}
