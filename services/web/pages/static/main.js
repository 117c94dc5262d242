// @ts-check
// Picks the view for the address, and keeps it up to date.

/** @import {View} from './types.js' */
import {go, notePlace, place} from './address.js';
import {Refusal, tryToken} from './api.js';
import {withdrawQuestion} from './confirm.js';
import {h, patch} from './dom.js';
import {watchHealth} from './health.js';
import {dismissNotice, notify} from './notice.js';
import {empty} from './parts.js';
import {poll} from './poll.js';
import {NOBODY, readRights, setRights} from './rights.js';
import {acceptOffer, dropOffer, forgetToken, offer, onTokenChange, takeOffer, token, wantThisPage, whyEnded} from './session.js';
import {appView} from './views/app.js';
import {appsView} from './views/apps.js';
import {clusterView} from './views/cluster.js';
import {header, troubles} from './views/header.js';
import {nodeView} from './views/node.js';
import {queuesView} from './views/queues.js';
import {signIn} from './views/signin.js';
import {storageView} from './views/storage.js';

/** @type {[RegExp, (name: string) => View][]} */
const ROUTES = [
  [/^\/$/, clusterView],
  [/^\/queues\/?$/, queuesView],
  [/^\/storage\/?$/, storageView],
  [/^\/apps\/?$/, appsView],
  [/^\/apps\/([^/]+)$/, appView],
  [/^\/nodes\/([^/]+)$/, nodeView],
];

const [top, trouble, main] = ['.top', '.trouble', 'main'].map(s => /** @type {HTMLElement} */ (document.querySelector(s)));

/** @type {{path: string, view: View, updated: number, place: number, knowsRights: boolean} | null} */
let page = null;

/** Why the last update failed, and why the cluster refused the last sign-in link. */
let failure = '', linkRefusal = '';

/** @param {string} message */
const nothing = message => empty('Nothing to show', message, h('a', {href: '/'}, 'Go to the cluster'));

/** @returns {View} */
function route() {
  for (const [pattern, view] of ROUTES) {
    const match = pattern.exec(location.pathname);
    // Unlike decodeURIComponent, this does not throw at bytes that are not UTF-8.
    if (match) return view(new URLSearchParams(`name=${(match[1] ?? '').replace(/[+&]/g, encodeURIComponent)}`).get('name') ?? '');
  }
  return {title: () => 'Not found', load: async () => nothing('There is no page at this address.')};
}

function showStatus() {
  patch(top, header(failure));
  patch(trouble, troubles(failure, page?.updated ?? 0));
}

/** @type {(title: string, content: import('./dom.js').Child) => void} */
function show(title, content) {
  document.title = `${title} · Weft`;
  failure = '';
  showStatus();
  patch(main, h('div.page', {key: page?.path}, content));
}

/** Charts have their heights only after two frames. @param {number} y */
function returnTo(y, frames = 3) {
  scrollTo(0, y);
  if (frames) requestAnimationFrame(() => returnTo(y, frames - 1));
}

function askToSignIn() {
  withdrawQuestion();
  dismissNotice();
  page = null;
  setRights(NOBODY);
  wantThisPage();
  show('Sign in', signIn(linkRefusal, whyEnded()));
}

/**
 * Signs in with a link's token if the cluster takes it, and otherwise leaves the present session alone.
 * @type {(offered: string, current: () => boolean) => Promise<void>}
 */
async function tryLink(offered, current) {
  const refusal = await tryToken(offered).then(() => '', error => {
    if (error.status !== 401) throw error;
    return error.message;
  });
  if (!current()) return;
  linkRefusal = refusal;
  if (refusal) return dropOffer();
  acceptOffer(offered);
  dismissNotice();
  page = null;
  checkHealth();
}

/** Returns the page for the address, which is a new one if the path has changed. */
function turnPage() {
  if (page?.path === location.pathname) return page;
  withdrawQuestion();
  dismissNotice();
  if (page) main.focus({preventScroll: true});
  page = {path: location.pathname, view: route(), updated: 0, place: place(), knowsRights: false};
  show(page.view.title(), h('p.loading', null, 'Loading…'));
  scrollTo(0, 0);
  return page;
}

/** @param {() => boolean} current */
async function updatePage(current) {
  const mine = turnPage();
  if (!mine.knowsRights) {
    const read = await readRights();
    if (!current()) return;
    setRights(read);
    mine.knowsRights = true;
    showStatus();
  }
  if (linkRefusal) notify(`That sign-in link was refused: ${linkRefusal}. You are still signed in as before.`, true);
  linkRefusal = '';
  const content = await mine.view.load();
  if (!current()) return;
  mine.updated = Date.now();
  show(mine.view.title(), content);
  if (mine.place) returnTo(mine.place);
  mine.place = 0;
}

/** @param {() => boolean} current */
async function update(current) {
  const offered = offer();
  let used = null;
  try {
    if (offered) await tryLink(offered, current);
    if (!current()) return;
    used = token();
    await (used ? updatePage(current) : askToSignIn());
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Another tab may just have signed in, and the refusal is then of a token that has gone.
    if (current() && (error.status !== 401 || used === token())) refused(error);
  }
}

/** @param {Refusal} refusal */
function refused(refusal) {
  if (refusal.status === 401) {
    forgetToken(refusal.message);
    askToSignIn();
  } else if (refusal.passing) {
    if (!page?.updated) show('Not available', empty('Not available now', 'This page will appear as soon as the cluster can show it.'));
    failure = refusal.message;
    showStatus();
  } else {
    show('Nothing to show', nothing(refusal.message));
  }
}

const run = poll(update);

const checkHealth = watchHealth(servicesChanged => {
  showStatus();
  if (servicesChanged) run(); // the update under way may be waiting for a service that has gone
});

addEventListener('refresh', run);
addEventListener('popstate', () => {
  takeOffer();
  run();
});
addEventListener('scrollend', notePlace);
onTokenChange(() => {
  linkRefusal = '';
  if (page) page.knowsRights = false;
  run();
  checkHealth();
});

document.addEventListener('click', event => {
  const link = /** @type {Element} */ (event.target).closest('a');
  if (!link || link.target || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href);
});

document.addEventListener('keydown', event => {
  const search = /** @type {HTMLElement | null} */ (main.querySelector('input[type=search]'));
  if (event.key !== '/' || !search || /** @type {Element} */ (event.target).matches('input, select')) return;
  event.preventDefault();
  search.focus();
});

takeOffer();
run();
checkHealth();
