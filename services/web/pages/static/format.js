// @ts-check
// Numbers, sizes and times as people read them. Times are milliseconds.

/** @import {Resource, Size} from './types.js' */

export const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const numbers = [0, 1, 2].map(digits => new Intl.NumberFormat('en', {maximumFractionDigits: digits}));

/** @param {number} n */
export const number = n => numbers[n >= 100 ? 0 : n >= 10 ? 1 : 2].format(n);

const compact = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

/** For where there is room for six characters. @param {number} n */
export const brief = n => (n < 100_000 ? number(n) : compact.format(n));

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @type {(part: number, whole: number) => number} */
export const share = (part, whole) => (whole > 0 ? part / whole : 0);

/** @param {number} fraction */
export const percent = fraction => (fraction > 0 && fraction < 0.005 ? '<1%' : `${Math.round(100 * fraction)}%`);

/** @type {<T>(items: T[], value: (item: T) => number) => number} */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** @param {number} mib */
export function memoryUnit(mib) {
  const power = Math.min(Math.floor(Math.log2(Math.max(mib, 1)) / 10), 3);
  return {size: 1024 ** power, name: ['MiB', 'GiB', 'TiB', 'PiB'][power]};
}

/** @param {number} mib */
export function memory(mib) {
  const unit = memoryUnit(mib);
  return `${number(mib / unit.size)} ${unit.name}`;
}

/** @param {number} n */
export function bytes(n) {
  if (n < 1024) return `${n} B`;
  return n < 1024 ** 2 ? `${number(n / 1024)} KiB` : memory(n / 1024 ** 2);
}

/** @type {(resource: Resource, n: number) => string} */
export const amount = (resource, n) => (resource === 'vcores' ? number(n) : memory(n));

/** @param {Size} s */
export const size = s =>
  [count(s.vcores, 'vcore'), memory(s.memory_mib), ...Object.entries(s.others ?? {}).map(([name, n]) => `${n} ${name}`)].join(', ');

/** @type {[number, string][]} */
const UNITS = [[DAY, 'd'], [HOUR, 'h'], [MINUTE, 'm'], [SECOND, 's']];

/** @param {number} ms */
export function duration(ms) {
  if (ms < SECOND) return ms > 0 ? `${Math.round(ms)}ms` : '0s';
  if (ms < 10 * SECOND) return `${numbers[1].format(ms / SECOND)}s`;
  const first = UNITS.findIndex(([unit]) => ms >= unit);
  const [[large, largeName], [small, smallName] = [Infinity, '']] = UNITS.slice(first);
  const rest = Math.floor((ms % large) / small);
  return `${Math.floor(ms / large)}${largeName}${rest ? ` ${rest}${smallName}` : ''}`;
}

const dates = new Intl.DateTimeFormat('en', {month: 'short', day: 'numeric'});

/** @param {number} at */
export const date = at => dates.format(at);

/** @param {number} at */
export const clock = at => new Date(at).toTimeString().slice(0, 8);

/** @param {number} at */
export const time = at => (new Date(at).toDateString() === new Date().toDateString() ? clock(at) : `${date(at)}, ${clock(at)}`);

/** @param {string} word such as NO_ROOM */
export const sentence = word => word.charAt(0) + word.slice(1).toLowerCase().replaceAll('_', ' ');

/** @param {string} queue */
export const queueName = queue => queue.replace(/^root\./, '');

/** What to call an application. A name that cannot be seen could not be clicked. @type {(id: string, name?: string) => string} */
export const appName = (id, name) => (name && /[^\s\p{Cc}\p{Cf}]/u.test(name) ? name : id);

/** The number that ends an id. @param {string} id */
export const serial = id => Number(id.slice(id.lastIndexOf('_') + 1));

/** Sorts node2 before node10. */
export const naturally = new Intl.Collator('en', {numeric: true}).compare;
