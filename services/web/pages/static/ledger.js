// @ts-check
// A table of figures that hides none of them. Where it is too narrow, each row wraps, and each figure has its own label.

/** @import {Child} from './dom.js' */
/** @import {Column} from './parts.js' */
import {h} from './dom.js';
import {table} from './parts.js';

/**
 * @template T
 * @typedef {{figure: string, cell: (row: T) => Child}} Figure A column of numbers, with its title.
 */

export const dash = () => h('span.muted', null, '–');

/** @type {<T>(columns: (Column<T> | Figure<T>)[], rows: T[], key: (row: T) => string) => Child} */
export const ledger = (columns, rows, key) => h('div.ledger', null,
  table(columns.map(c => ('figure' in c ? {title: c.figure, class: 'number', cell: row => h('span', {'data-label': c.figure}, c.cell(row))} : c)), rows, key));
