// @ts-check
// The tree of queues. Every bar has the same scale, which is the whole partition.

/** @import {Child} from '../dom.js' */
/** @import {ClusterNode, Queue, Size, View} from '../types.js' */
import {appsAddress, choice, go, param, withParams} from '../address.js';
import {get} from '../api.js';
import {h} from '../dom.js';
import {count, memory, number, percent, share, size} from '../format.js';
import {dash, ledger} from '../ledger.js';
import {badge, card, heading, legend, note, segments, width} from '../parts.js';
import {usersCard} from './queue-users.js';

/** @typedef {{of: (size: Size) => number, print: (n: number) => string}} Measure One resource. */

/** @type {(name: string) => Measure} */
function measure(name) {
  if (name === 'memory') return {of: s => s.memory_mib, print: memory};
  if (name === 'vcores') return {of: s => s.vcores, print: number};
  return {of: s => (s.others && Object.hasOwn(s.others, name) ? s.others[name] : 0), print: number};
}

/** @param {Queue} root */
function resourcesOf(root) {
  const counted = Object.keys({...root.max.others, ...root.used.others, ...root.pending.others}).sort();
  return {vcores: 'Vcores', memory: 'Memory', ...Object.fromEntries(counted.map(name => [name, name === 'gpu' ? 'GPUs' : name]))};
}

/** @param {Queue} queue */
function name(queue) {
  const path = queue.name.split('.');
  return h('div.branch', {class: !queue.leaf && 'parent'},
    path.slice(1).map(() => h('i')),
    h('a', {href: appsAddress({queue: queue.name}), 'aria-label': queue.name, title: queue.name}, path.at(-1)),
    queue.draining && badge('waiting', 'Draining'));
}

/** @type {(queue: Queue, resource: Measure, whole: number) => Child} */
function bars(queue, resource, whole) {
  const amounts = [queue.used, queue.fair_share, queue.owed, queue.min, queue.max, queue.pending].map(resource.of);
  const [used, , owed, min, max, waiting] = amounts, words = amounts.map(resource.print);
  /** @param {number} n */
  const of = n => width(share(n, whole));
  const label = `${words[0]} used, a fair share of ${words[1]}, ${words[2]} owed, ${words[3]} guaranteed, at most ${words[4]}, ${words[5]} waiting`;
  return h('div.bullet', {role: 'img', 'aria-label': label},
    max > 0 && h('i.maximum', {style: {width: of(max)}}),
    owed > 0 && h('i.owed', {style: {width: of(used + owed)}}),
    h('i.used', {style: {width: of(used)}}),
    waiting > 0 && h('i.wanted', {class: waiting > whole && 'beyond', style: {width: of(waiting)}}),
    min > 0 && h('i.guaranteed', {style: {width: of(min)}}),
    max === 0 && used === 0 && whole > 0 && h('span.closed', null, 'Its maximum is 0'));
}

const scale = () => h('div.scale', {role: 'img', 'aria-label': 'Share of the whole'},
  [0, 0.25, 0.5, 0.75, 1].map(fraction => h('span', {style: {left: width(fraction), translate: fraction === 1 ? '-100%' : fraction && '-50%'}}, percent(fraction))));

/** @type {(queues: Queue[], resource: Measure) => Child} */
function tree(queues, resource) {
  /** @type {(s: Size) => Child} */
  const ifAny = s => (resource.of(s) ? resource.print(resource.of(s)) : dash());
  const whole = resource.of(queues[0].max);
  return ledger([
    {title: 'Queue', cell: name, class: 'tree'},
    {title: scale(), class: 'wide bar', cell: q => bars(q, resource, whole)},
    {figure: 'Used', cell: q => ifAny(q.used)},
    {figure: 'Fair share', cell: q => ifAny(q.fair_share)},
    {figure: 'Owed', cell: q => (resource.of(q.owed) ? h('strong.due', null, ifAny(q.owed)) : dash())},
    {figure: 'Waiting', cell: q => ifAny(q.pending)},
    {figure: 'Guaranteed', cell: q => ifAny(q.min)},
    {figure: 'Maximum', cell: q => resource.print(resource.of(q.max))},
    {figure: 'Weight', cell: q => [number(q.weight), q.past_use !== undefined && h('small', null, `past use ${percent(q.past_use)}`)]},
    {figure: 'Apps', cell: q => [number(q.apps), q.apps > q.admitted_apps && h('small', null, `${number(q.apps - q.admitted_apps)} held`)]},
  ], queues, q => q.name);
}

/** How many queues the line above the tree names. */
const NAMED = 5;

/** Names every resource, so that no choice of one hides a debt. @param {Queue[]} queues */
function owedRoom(queues) {
  const owed = queues.filter(q => q.leaf && q.owed.vcores + q.owed.memory_mib > 0);
  return owed.length > 0 && h('ul.debts', null,
    owed.slice(0, NAMED).map(q => h('li', {key: q.name}, h('a', {href: appsAddress({queue: q.name, status: 'UNDEFINED'})}, q.name), ` is owed ${size(q.owed)}.`)),
    owed.length > NAMED && h('li', null, `So are ${number(owed.length - NAMED)} more queues.`));
}

/** @returns {View} */
export function queuesView() {
  /** @type {string[] | undefined} Read once, since it takes the list of every node. */
  let partitions;
  const users = usersCard();
  return {
    title: () => 'Queues',
    async load() {
      const partition = param('partition');
      /** @type {{queues: Queue[]}} */
      const {queues} = await get('/queues', {partition, users: true});
      partitions ??= [...new Set(['', .../** @type {ClusterNode[]} */ ((await get('/nodes')).nodes).map(node => node.partition)])].sort();
      const resources = resourcesOf(queues[0]), resource = choice('resource', resources);
      const names = Object.fromEntries(partitions.map(p => [p, p || 'No partition']));
      return [
        heading('Queues', null),
        card('Shares',
          [
            partitions.length > 1 && segments('Partition', names, partition, p => go(withParams({partition: p}))),
            segments('Resource', resources, resource, r => go(withParams({resource: r}))),
          ],
          owedRoom(queues),
          tree(queues, measure(resource)),
          legend([
            ['used', 'Used'], ['owed', 'Owed'], ['guaranteed', 'Guaranteed'], ['maximum', 'Maximum'],
            ['wanted', `Waiting: ${count(queues[0].pending_containers, 'container')}`],
          ]),
          note('A fair share is what a queue would have if the cluster were divided afresh among what runs and waits. ',
            'A queue gets what it is owed as other containers end, or sooner if preemption is set to take it back.')),
        users(queues),
      ];
    },
  };
}
