// @ts-check
// The tree of queues. Every bar has the same scale, which is the whole partition.

/** @import {Child} from '../dom.js' */
/** @import {ClusterNode, Queue, Resource, View} from '../types.js' */
import {appsAddress, go, param, withParams} from '../address.js';
import {get} from '../api.js';
import {h} from '../dom.js';
import {amount, count, number, percent, share} from '../format.js';
import {badge, card, heading, legend, segments, table, width} from '../parts.js';
import {chosenResource, resourceSwitch} from './resource.js';

/** @param {Queue} queue */
function name(queue) {
  const path = queue.name.split('.');
  return h('div.branch', {class: !queue.leaf && 'parent'},
    path.slice(1).map(() => h('i')),
    h('a', {href: appsAddress({queue: queue.name}), 'aria-label': queue.name, title: queue.name}, path.at(-1)),
    queue.draining && badge('waiting', 'Draining'));
}

/** @type {(queue: Queue, resource: Resource, whole: number) => Child} */
function bars(queue, resource, whole) {
  const [used, min, max, waiting] = [queue.used, queue.min, queue.max, queue.pending].map(size => size[resource]);
  /** @param {number} n */
  const of = n => width(share(n, whole));
  const [a, b, c, d] = [used, min, max, waiting].map(n => amount(resource, n));
  return h('div.bullet', {role: 'img', 'aria-label': `${a} used, ${b} guaranteed, at most ${c}, ${d} waiting`},
    h('i.maximum', {style: {width: of(max)}}),
    h('i.used', {style: {width: of(used)}}),
    waiting > 0 && h('i.wanted', {class: waiting > whole && 'beyond', style: {width: of(waiting)}}),
    min > 0 && h('i.guaranteed', {style: {width: of(min)}}));
}

const scale = () => h('div.scale', {role: 'img', 'aria-label': 'Share of the whole'},
  [0, 0.25, 0.5, 0.75, 1].map(fraction => h('span', {style: {left: width(fraction), translate: fraction === 1 ? '-100%' : fraction && '-50%'}}, percent(fraction))));

/** @returns {View} */
export function queuesView() {
  /** @type {string[] | undefined} Read once, since it takes the list of every node. */
  let partitions;
  return {
    title: () => 'Queues',
    async load() {
      const resource = chosenResource(), partition = param('partition');
      /** @type {{queues: Queue[]}} */
      const {queues} = await get('/queues', {partition});
      partitions ??= [...new Set(['', .../** @type {ClusterNode[]} */ ((await get('/nodes')).nodes).map(node => node.partition)])].sort();
      /** @type {(title: string, size: 'used' | 'min' | 'max' | 'pending', more?: string) => import('../parts.js').Column<Queue>} */
      const column = (title, size, more = 'extra') => ({
        title, class: `number ${more}`, cell: q => (q[size][resource] ? amount(resource, q[size][resource]) : h('span.muted', null, '–')),
      });
      const names = Object.fromEntries(partitions.map(p => [p, p || 'No partition']));
      return [
        heading('Queues', null),
        card('Shares', [partitions.length > 1 && segments('Partition', names, partition, p => go(withParams({partition: p}))), resourceSwitch()],
          table([
            {title: 'Queue', cell: name, class: 'tree'},
            {title: scale(), class: 'wide', cell: q => bars(q, resource, queues[0].max[resource])},
            column('Used', 'used', ''), column('Guaranteed', 'min'), column('Maximum', 'max'), column('Waiting', 'pending'),
            {title: 'Weight', class: 'number extra', cell: q => number(q.weight)},
            {title: 'Apps', class: 'number extra', cell: q => [number(q.apps), q.apps > q.admitted_apps && h('span.muted', null, ` (${number(q.apps - q.admitted_apps)} held)`)]},
          ], queues, q => q.name),
          legend([
            ['used', 'Used'], ['guaranteed', 'Guaranteed'], ['maximum', 'Maximum'],
            ['wanted', `Waiting: ${count(queues[0].pending_containers, 'container')}`],
          ])),
      ];
    },
  };
}
