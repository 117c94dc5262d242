// @ts-check
// What has gone wrong for an application, and what it waits for.

/** @import {Child} from '../dom.js' */
/** @import {App, Attempt, Container, Wait} from '../types.js' */
import {logAddress, nodeAddress} from '../address.js';
import {now} from '../api.js';
import {h} from '../dom.js';
import {count, duration, number, sentence, serial, size, sum, time} from '../format.js';
import {badge, card, code, note} from '../parts.js';
import {outcome, signalMeaning} from '../status.js';

/** How many are listed before the rest are folded away. */
const UNFOLDED = 4;

/** @type {(rows: Child[]) => Child} */
const list = rows => [
  h('ul.problems', null, rows.slice(0, UNFOLDED)),
  rows.length > UNFOLDED && h('details', null, h('summary', null, `${number(rows.length - UNFOLDED)} more`), h('ul.problems', null, rows.slice(UNFOLDED))),
];

/** @type {(key: string, what: Child, who: Child, why: Child, after?: Child) => Child} */
const row = (key, what, who, why, after) => h('li', {key}, what, h('span', null, who), h('span.why', null, why), h('span.after', null, after));

/** @type {(node?: string) => Child} */
const on = node => node && [' on ', h('a', {href: nodeAddress(node)}, node)];

/** @type {(at?: string | null, container?: string) => Child} */
const when = (at, container) => [at && time(Date.parse(at)), container && h('a', {href: logAddress(container)}, 'Output')];

/** @type {(app: App, attempts: Attempt[], failed?: Container[]) => Child} A batch gives no containers, since its tasks are listed. */
export function failuresCard({application, totals}, attempts, failed) {
  const lost = attempts.filter(a => a.state === 'FAILED').reverse(), masters = new Set(lost.map(a => a.master_container_id));
  const verdict = ['FAILED', 'KILLED'].includes(application.final_status) && application.final_status;
  const rows = [
    ...verdict ? [row('app', badge(verdict === 'FAILED' ? 'bad' : 'quiet', sentence(verdict)), 'The application', application.diagnostics, when(application.finished_at))] : [],
    ...lost.map(a => row(a.id, badge('bad', 'Master lost'), [`Attempt ${serial(a.id)}`, on(a.host)], a.diagnostics, when(a.finished_at, a.master_container_id))),
    ...(failed ?? []).filter(c => !masters.has(c.id)).map(c =>
      row(c.id, badge('bad', outcome(c.exit_status)[1]), [`Container ${serial(c.id)}`, on(c.node)], c.diagnostics || signalMeaning(c.exit_status), when(c.finished_at, c.id))),
  ];
  return rows.length > 0 && card('Failures', null, list(rows), failed && totals.failed > failed.length &&
    note(`These are the first of ${count(totals.failed, 'failed container')}. `, code(`weft history show ${application.id}`), ' has them all.'));
}

/** Whether it is the master that waits, and not an ask or a resize. @param {Wait} wait */
export const isForMaster = wait => !wait.ask_id && !wait.container_id;

/** @param {Wait} wait */
function waiter(wait) {
  if (wait.container_id) return `Container ${serial(wait.container_id)}`;
  if (isForMaster(wait) && !wait.resources.memory_mib) return 'Its master'; // that of a batch, which needs no container
  return [isForMaster(wait) ? 'Its master: ' : `${number(wait.pending)} × `, size(wait.resources)];
}

/** A time that is still to come, and how far off it is. @param {string} at */
export const coming = at => time(Date.parse(at)) + (Date.parse(at) > now() ? ` (in ${duration(Date.parse(at) - now())})` : '');

/** @param {Wait} wait */
const waitRow = wait => row(`${wait.ask_id} ${wait.container_id}`,
  badge('waiting', wait.cause === 'NONE' ? 'Next' : sentence(wait.cause)), waiter(wait), [wait.reason, h('div.muted', null, wait.remedy)],
  wait.latest_start && `Starts by ${coming(wait.latest_start)}`);

/** Asks of one size that wait for the same reason are one row. @param {Wait[]} waits */
const merged = waits => [...Map.groupBy(waits, wait => [waiter({...wait, pending: 0}), wait.reason].join()).values()]
  .map(alike => ({...alike[0], pending: sum(alike, wait => wait.pending)}));

/** @param {App} app */
export function waitsCard({waits = [], waits_omitted = 0, missing}) {
  if (missing?.includes('scheduler')) return card('Why it waits', null, note('The scheduler does not answer. No container is granted until it does.'));
  return waits.length > 0 &&
    card('Why it waits', null, list(merged(waits).map(waitRow)), waits_omitted > 0 && note(`${count(waits_omitted, 'more ask')} behind these.`));
}
