// @ts-check

import {refresh} from '../address.js';
import {h} from '../dom.js';
import {badge} from '../parts.js';
import {forgetToken} from '../session.js';

/** @type {[string, string, RegExp][]} */
const SECTIONS = [['/', 'Cluster', /^\/($|nodes)/], ['/queues', 'Queues', /^\/queues/], ['/apps', 'Applications', /^\/apps/]];

function signOut() {
  forgetToken();
  refresh();
}

/**
 * @param {string} user empty until someone has signed in
 * @param {boolean} current whether the last update succeeded
 */
export const header = (user, current) => [
  h('span.brand', null, h('img', {src: '/static/icon.svg', alt: '', width: 20, height: 20}), 'Weft'),
  user && [
    h('nav', {'aria-label': 'Pages'}, SECTIONS.map(([href, name, within]) => h('a', {href, 'aria-current': within.test(location.pathname) && 'page'}, name))),
    h('div.account', null,
      current ? badge('active', 'Live') : badge('bad', 'Out of date'),
      h('span.user', null, user),
      h('button.plain', {type: 'button', onclick: signOut}, 'Sign out')),
  ],
];
