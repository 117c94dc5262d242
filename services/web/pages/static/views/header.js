// @ts-check

import {refresh} from '../address.js';
import {h} from '../dom.js';
import {clock} from '../format.js';
import {brokenServices, health} from '../health.js';
import {badge} from '../parts.js';
import {rights} from '../rights.js';
import {forgetToken} from '../session.js';

/** @type {[string, string, RegExp][]} */
const SECTIONS = [
  ['/', 'Cluster', /^\/($|nodes)/], ['/queues', 'Queues', /^\/queues/], ['/apps', 'Applications', /^\/apps/], ['/storage', 'Storage', /^\/storage/],
];

function signOut() {
  forgetToken('');
  refresh();
}

/** @param {string} failure */
function condition(failure) {
  if (health.silent) return badge('bad', 'Not responding');
  if (brokenServices().length) return badge('bad', 'Degraded');
  return failure ? badge('bad', 'Out of date') : badge('active', 'Live');
}

/** @param {string} failure why the last update failed, if it did */
export const header = failure => [
  h('span.brand', null, h('img', {src: '/static/icon.svg', alt: '', width: 20, height: 20}), 'Weft'),
  rights.user && [
    h('nav', {'aria-label': 'Pages'}, SECTIONS.map(([href, name, within]) => h('a', {href, 'aria-current': within.test(location.pathname) && 'page'}, name))),
    h('div.account', null,
      condition(failure),
      h('span.user', null, rights.user),
      h('button.plain', {type: 'button', onclick: signOut}, 'Sign out')),
  ],
];

/**
 * What is wrong with the cluster, for the top of every page.
 * @param {string} failure
 * @param {number} updated when the page last was, or 0
 */
export function troubles(failure, updated) {
  const since = updated > 0 && `This is how it was at ${clock(updated)}. `;
  return [
    brokenServices().map(({name, state, effect}) => h('p', {key: name}, h('strong', null, `The ${name} service is ${state.toLowerCase()}.`), ` ${effect}`)),
    failure && h('p', null, h('strong', null, 'This page cannot be updated'), `: ${failure}. `, since, 'Trying again…'),
    !failure && health.silent && h('p', null, h('strong', null, 'The cluster is not responding.'), ' ', since, 'Still waiting…'),
  ];
}
