// @ts-check
// The token, which `weft ui` hands over in a link's fragment, since browsers send that to no server.

import {MINUTE} from './format.js';

const TOKEN = 'weft.token', WANTED = 'weft.wanted', OFFERED = 'weft.offered', ENDED = 'weft.ended';

/** How long a page that asked for a sign-in is still where the sign-in leads. */
const WANTED_FOR = 15 * MINUTE;

export const token = () => localStorage.getItem(TOKEN);

/** Signs every tab out. @param {string} why the cluster's reason, or empty if the user chose to */
export function forgetToken(why) {
  localStorage.setItem(ENDED, why);
  localStorage.removeItem(TOKEN);
}

/** Why the cluster ended the last session, if it did. */
export const whyEnded = () => localStorage.getItem(ENDED) ?? '';

/** Notes this address, since the sign-in link may be opened in another tab. */
export function wantThisPage() {
  localStorage.setItem(WANTED, JSON.stringify({address: location.pathname + location.search, at: Date.now()}));
}

/** Moves a link's token out of the address. It stays in this tab until the cluster has taken it, so that a bad link ends no session. */
export function takeOffer() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given === null) return;
  sessionStorage.setItem(OFFERED, given.replace(/[^!-~]/g, '') || '-'); // anything else cannot be sent in a header
  history.replaceState(null, '', location.origin + location.pathname + location.search);
}

export const offer = () => sessionStorage.getItem(OFFERED);

export const dropOffer = () => sessionStorage.removeItem(OFFERED);

/** Signs every tab in, and goes on to the page that was wanted. @param {string} offered */
export function acceptOffer(offered) {
  const wanted = JSON.parse(localStorage.getItem(WANTED) ?? 'null');
  dropOffer();
  for (const key of [WANTED, ENDED]) localStorage.removeItem(key);
  localStorage.setItem(TOKEN, offered);
  if (location.pathname + location.search === '/' && Date.now() - wanted?.at < WANTED_FOR) history.replaceState(null, '', location.origin + wanted.address);
}

/** @param {() => void} changed is called when another tab signs in or out */
export function onTokenChange(changed) {
  addEventListener('storage', event => event.key === TOKEN && changed());
}
