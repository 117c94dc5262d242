// @ts-check
// What takes room in the cluster's store, by user and by application.

/** @import {Child} from '../dom.js' */
/** @import {View} from '../types.js' */
import {go, param, withParams} from '../address.js';
import {get} from '../api.js';
import {h} from '../dom.js';
import {bytes, number, percent, share, sum, time} from '../format.js';
import {dash, ledger} from '../ledger.js';
import {badge, card, clipped, code, empty, figure, figures, heading, meter, note} from '../parts.js';
import {rights} from '../rights.js';
import {appLink} from './apps.js';

/** @typedef {{user: string, files_bytes: number, taken_bytes: number, logs_bytes: number, room_bytes: number, quota_bytes: number}} UserStorage */

/**
 * @typedef {{id: string, user: string, uploads_bytes: number, results_bytes: number, output_bytes: number, logs_bytes: number,
 *   used_at: string, live: boolean}} Holding
 */

/**
 * @typedef {{files_capacity_bytes: number, logs_capacity_bytes: number, users: UserStorage[], holdings: Holding[],
 *   total_holdings: number, names: Record<string, string>}} Stored
 */

const PAGE = 50, LISTED_USERS = 100;

/** A task waits once its next piece does not fit, and a piece may be this large. */
const PIECE = 512 * 1024;

/** @type {(n: number) => Child} */
const ifAny = n => (n ? bytes(n) : dash());

/** @param {Stored} stored */
function summary({users, files_capacity_bytes, logs_capacity_bytes}) {
  /** @type {(label: string, used: number, all: number) => Child} */
  const use = (label, used, all) => figure(label, percent(share(used, all)), `${bytes(used)} of ${bytes(all)}`, share(used, all));
  const own = users.find(u => u.user === rights.user);
  return figures(
    use('Files', sum(users, u => u.files_bytes), files_capacity_bytes),
    use('Logs', sum(users, u => u.logs_bytes), logs_capacity_bytes),
    own && figure('Your files', bytes(own.files_bytes), `room for ${bytes(own.room_bytes)} more`));
}

/** @param {Stored} stored */
function usersCard({users, files_capacity_bytes}) {
  const largest = users.toSorted((a, b) => b.files_bytes - a.files_bytes);
  return card('By user', null,
    ledger([
      {title: 'User', class: 'short', cell: u => (rights.admin ? h('a', {href: withParams({user: u.user, page: ''}), title: u.user}, u.user) : clipped(u.user))},
      {title: 'Part of the store', class: 'wide bar', cell: u => meter(share(u.files_bytes, files_capacity_bytes))},
      {figure: 'Files', cell: u => ifAny(u.files_bytes)},
      {figure: 'Room left', cell: u => (u.room_bytes < PIECE ? h('strong.failing', null, bytes(u.room_bytes)) : bytes(u.room_bytes))},
      {figure: 'Quota', cell: u => ifAny(u.quota_bytes)},
      {figure: 'Logs', cell: u => ifAny(u.logs_bytes)},
    ], largest.slice(0, LISTED_USERS), u => u.user),
    users.length > LISTED_USERS && note(`The largest ${LISTED_USERS} of ${number(users.length)}. `, code('weft files list'), ' has them all.'),
    note("Files are uploads, results and tasks' standard output. A task waits while its user has no room left."));
}

/** @type {(page: number, total: number) => Child} */
function pager(page, total) {
  /** @type {(text: string, to: number) => Child} */
  const turn = (text, to) => h('button', {key: text, type: 'button', name: text.toLowerCase(), onclick: () => go(withParams({page: to > 1 ? String(to) : ''}))}, text);
  return total > PAGE && h('div.pager', null,
    h('span.muted', null, `${number((page - 1) * PAGE + 1)} to ${number(Math.min(page * PAGE, total))} of ${number(total)}`),
    page > 1 && turn('Previous', page - 1),
    page * PAGE < total && turn('Next', page + 1));
}

/** @type {(stored: Stored, page: number) => Child} */
function holdingsCard({holdings, total_holdings, names}, page) {
  const user = param('user') || (rights.admin ? '' : rights.user);
  const scope = [h('span.muted', null, user ? `Of ${user}` : 'Of all users'), rights.admin && user && h('a', {href: withParams({user: '', page: ''})}, 'Show all')];
  if (!holdings.length) return card('By application', scope, empty('Nothing is stored'));
  return card('By application', scope,
    ledger([
      {title: 'Application', class: 'wide', cell: x => (x.id.startsWith('application_') ? appLink(x.id, names[x.id]) : h('div.named', null, 'Upload', h('span.id', {title: x.id}, x.id)))},
      {title: 'User', class: 'short', cell: x => clipped(x.user)},
      {figure: 'Uploads', cell: x => ifAny(x.uploads_bytes)},
      {figure: 'Results', cell: x => ifAny(x.results_bytes)},
      {figure: 'Output', cell: x => ifAny(x.output_bytes)},
      {figure: 'Logs', cell: x => ifAny(x.logs_bytes)},
      {figure: 'Last used', cell: x => (x.live ? badge('active', 'In use') : time(Date.parse(x.used_at)))},
    ], holdings, x => `${x.user} ${x.id}`),
    pager(page, total_holdings),
    note('The largest come first. ', code('weft files rm ID'), ' frees one that is not in use.'));
}

/** @returns {View} */
export const storageView = () => ({
  title: () => 'Storage',
  async load() {
    /** @type {(page: number) => Promise<Stored>} */
    const read = page => get('/files', {user: param('user'), limit: PAGE, offset: (page - 1) * PAGE});
    const wanted = Math.max(Number.parseInt(param('page'), 10) || 1, 1), first = await read(wanted);
    const page = Math.min(wanted, Math.max(Math.ceil(first.total_holdings / PAGE), 1)); // files may have been removed since
    const stored = page === wanted ? first : await read(page);
    return [heading('Storage', null), summary(stored), usersCard(stored), holdingsCard(stored, page)];
  },
});
