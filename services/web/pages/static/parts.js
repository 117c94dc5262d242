// @ts-check
// The small pieces that views are made of.

/** @import {Child, Children} from './dom.js' */
import {h} from './dom.js';

/** @typedef {'active' | 'good' | 'waiting' | 'bad' | 'quiet'} Tone Each has a shape as well as a colour. */

/** @type {(tone: Tone, text: string) => Child} */
export const badge = (tone, text) => h('span.badge', {class: tone}, text);

/** @type {(title: Child, beside: Child, ...actions: Children) => Child} */
export const heading = (title, beside, ...actions) =>
  h('div.heading', null, h('h1', null, title), beside, h('div.actions', null, actions));

/** @type {(title: string, tools: Child, ...body: Children) => Child} */
export const card = (title, tools, ...body) =>
  h('section.card', {key: title, 'aria-label': title}, h('header', null, h('h2', null, title), h('div.tools', null, tools)), body);

/** @type {(title: string, ...advice: Children) => Child} */
export const empty = (title, ...advice) => h('div.empty', null, h('strong', null, title), advice.map(line => h('p', null, line)));

/** @type {(...text: Children) => Child} */
export const note = (...text) => h('p.note', null, text);

/** @type {(text: string) => Child} */
export const code = text => h('code', null, text);

/** For a cell that may cut it short. @type {(text?: string) => Child} */
export const clipped = text => h('span', {title: text}, text);

/** @type {(...figures: Children) => Child} */
export const figures = (...children) => h('dl.figures', null, children);

/** @type {(label: string, value: Child, detail?: Child, fraction?: number) => Child} */
export const figure = (label, value, detail, fraction) =>
  h('div', {key: label}, h('dt', null, label), h('dd', null, h('b', null, value), h('span', null, detail), fraction !== undefined && meter(fraction)));

/** @param {number} fraction */
export const width = fraction => `${100 * Math.min(fraction, 1)}%`;

/** @type {(fraction: number) => Child} */
export const meter = fraction => h('div.meter', null, h('i', {style: {width: width(fraction)}}));

/** @type {(pairs: [string, Child][]) => Child} Those with no value are left out. */
export const facts = pairs =>
  h('dl.facts', null, pairs.map(([name, value]) => (value || value === 0) && h('div', {key: name}, h('dt', null, name), h('dd', null, value))));

/** @type {(entries: [string, Child][]) => Child} Each is the class that colours it, and its meaning. */
export const legend = entries => h('ul.legend', null, entries.map(([kind, text]) => h('li', null, h('i.swatch', {class: kind}), text)));

/**
 * A row of buttons, of which one is chosen.
 * @template {string} K
 * @param {string} label
 * @param {Record<K, string>} options
 * @param {K} chosen
 * @param {(key: K) => void} choose
 */
export const segments = (label, options, chosen, choose) =>
  h('div.segments', {role: 'group', 'aria-label': label}, /** @type {K[]} */ (Object.keys(options)).map(key =>
    h('button', {type: 'button', value: key, 'aria-pressed': String(key === chosen), onclick: () => choose(key)}, options[key])));

/**
 * @template T
 * @typedef {object} Column
 * @property {Child} title
 * @property {(row: T) => Child} cell
 * @property {string} [class] `number` aligns it right, `wide` gives it the spare room, and `extra` hides it on a narrow screen
 * @property {string} [sort] its aria-sort
 */

/** @type {<T>(columns: Column<T>[], rows: T[], key: (row: T) => string) => Child} */
export const table = (columns, rows, key) =>
  h('table', null,
    h('thead', null, h('tr', null, columns.map(c => h('th', {scope: 'col', class: c.class, 'aria-sort': c.sort}, c.title)))),
    h('tbody', null, rows.map(row => h('tr', {key: key(row)}, columns.map(c => h('td', {class: c.class}, c.cell(row)))))));
