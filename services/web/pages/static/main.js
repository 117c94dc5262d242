// @ts-check
// Picks the view for the address, and keeps it up to date.

/** @import {View} from './types.js' */
import {go, notePlace, place} from './address.js';
import {get, Refusal} from './api.js';
import {withdrawQuestion} from './confirm.js';
import {h, patch} from './dom.js';
import {clock} from './format.js';
import {empty} from './parts.js';
import {poll} from './poll.js';
import {forgetToken, onTokenChange, takeToken, token, wantThisPage} from './session.js';
import {appView} from './views/app.js';
import {appsView} from './views/apps.js';
import {clusterView} from './views/cluster.js';
import {header} from './views/header.js';
import {nodeView} from './views/node.js';
import {queuesView} from './views/queues.js';
import {signIn} from './views/signin.js';

/** @type {[RegExp, (name: string) => View][]} */
const ROUTES = [
  [/^\/$/, clusterView],
  [/^\/queues\/?$/, queuesView],
  [/^\/apps\/?$/, appsView],
  [/^\/apps\/([^/]+)$/, appView],
  [/^\/nodes\/([^/]+)$/, nodeView],
];

const [top, trouble, main] = ['.top', '.trouble', 'main'].map(s => /** @type {HTMLElement} */ (document.querySelector(s)));

/** @type {{path: string, view: View, updated: number, place: number} | null} */
let page = null;
let user = '', signInRefusal = '';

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

/** @type {(title: string, content: import('./dom.js').Child) => void} */
function show(title, content) {
  document.title = `${title} · Weft`;
  patch(top, header(user, true));
  patch(trouble);
  patch(main, h('div.page', {key: page?.path}, content));
}

/** Charts have their heights only after two frames. @param {number} y */
function returnTo(y, frames = 3) {
  scrollTo(0, y);
  if (frames) requestAnimationFrame(() => returnTo(y, frames - 1));
}

function askToSignIn() {
  withdrawQuestion();
  page = null;
  user = '';
  wantThisPage();
  show('Sign in', signIn(signInRefusal));
}

/** @param {() => boolean} current */
async function update(current) {
  if (!token()) return askToSignIn();
  if (page?.path !== location.pathname) {
    withdrawQuestion();
    if (page) main.focus({preventScroll: true});
    page = {path: location.pathname, view: route(), updated: 0, place: place()};
    show(page.view.title(), h('p.loading', null, 'Loading…'));
    scrollTo(0, 0);
  }
  const mine = page;
  try {
    user ||= (await get('/session')).user;
    const content = await mine.view.load();
    if (!current()) return;
    mine.updated = Date.now();
    signInRefusal = '';
    show(mine.view.title(), content);
    if (mine.place) returnTo(mine.place);
    mine.place = 0;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (current()) refused(error, mine.updated);
  }
}

/** @type {(refusal: Refusal, updated: number) => void} */
function refused(refusal, updated) {
  if (refusal.status === 401) {
    signInRefusal = refusal.message;
    forgetToken();
    askToSignIn();
  } else if (refusal.passing) {
    patch(top, header(user, false));
    patch(trouble, h('strong', null, 'This page cannot be updated'), `: ${refusal.message}. `, updated > 0 && `This is how it was at ${clock(updated)}. `, 'Trying again…');
  } else {
    show('Nothing to show', nothing(refusal.message));
  }
}

const run = poll(update);

function changeUser() {
  user = '';
  run();
}

addEventListener('refresh', run);
addEventListener('popstate', () => (takeToken() ? changeUser() : run()));
addEventListener('scrollend', notePlace);
onTokenChange(changeUser);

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

takeToken();
run();
