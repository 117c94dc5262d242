// @ts-check
// How each queue is divided among its users.

/** @import {Child} from '../dom.js' */
/** @import {Queue} from '../types.js' */
import {appsAddress, param} from '../address.js';
import {h} from '../dom.js';
import {field} from '../field.js';
import {number, percent, queueName, size, sum} from '../format.js';
import {dash, ledger} from '../ledger.js';
import {card, clipped, code, note} from '../parts.js';

const LISTED = 100;

/** @type {(fraction: number | null) => Child} */
const ifKnown = fraction => (fraction === null ? dash() : percent(fraction));

/** @returns {(queues: Queue[]) => Child} */
export function usersCard() {
  const search = field('user', 'Find a user or a queue', 'search');
  return queues => {
    const all = queues.flatMap(q => (q.users ?? []).map(user => ({...user, queue: q.name})));
    if (!all.length) return card('Users', null, note('Nobody has a live application.'));
    const wanted = param('user').toLowerCase(), found = all.filter(u => [u.name, queueName(u.queue)].some(text => text.toLowerCase().includes(wanted)));
    const omitted = Math.max(found.length - LISTED, 0) + sum(queues, q => q.omitted_users ?? 0);
    return card('Users', search(),
      found.length
        ? ledger([
          {title: 'Queue', class: 'short', cell: u => clipped(queueName(u.queue))},
          {title: 'User', class: 'short', cell: u => h('a', {href: appsAddress({queue: u.queue, user: u.name}), title: u.name}, u.name)},
          {title: 'Holds', class: 'wide cut', cell: u => (u.use ? clipped(size(u.used)) : h('span.muted', null, 'Nothing'))},
          {figure: 'Share of queue', cell: u => ifKnown(u.share)},
          {figure: 'Use now', cell: u => percent(u.use)},
          {figure: 'Past use', cell: u => ifKnown(u.past_use)},
          {figure: 'Apps', cell: u => number(u.apps)},
        ], found.slice(0, LISTED), u => `${u.queue} ${u.name}`)
        : note('No user or queue matches.'),
      omitted > 0 && note(`${number(omitted)} more are left out.`),
      note("A share is a user's part of the queue while all its users want more. Use is their largest part of any resource of the partition. ",
        'In a queue with a ', code('half_life'), ', past use lowers the share.'));
  };
}
