// @ts-check
// Maintenance windows, and why nodes are drained.

/** @import {Child} from '../dom.js' */
/** @import {ClusterNode, MaintenanceWindow} from '../types.js' */
import {appAddress, nodeAddress} from '../address.js';
import {get, now} from '../api.js';
import {h} from '../dom.js';
import {count, duration, naturally, number, time} from '../format.js';
import {badge, card, facts} from '../parts.js';

/** @typedef {MaintenanceWindow & {nodes: string[], overrunning: number, overrunning_apps: string[]}} WindowDetail */

/** How many nodes one entry names, and how many reasons for drains are listed. */
const LISTED = 8;

/** @param {Child[]} items */
const commas = items => items.map((item, i) => [i > 0 && ', ', item]);

/** @param {string[]} names */
const nodeLinks = names => [
  commas(names.toSorted(naturally).slice(0, LISTED).map(name => h('a', {href: nodeAddress(name)}, name))),
  names.length > LISTED && ` and ${number(names.length - LISTED)} more`,
];

/** @param {WindowDetail} w */
function windowEntry(w) {
  const start = Date.parse(w.start), end = Date.parse(w.end), begun = start <= now();
  return h('li', {key: w.number},
    h('div.summary', null,
      h('strong', null, `Window ${w.number}`, w.reason && ': ', h('bdi', null, w.reason)),
      begun ? badge('active', `Under way, ends in ${duration(end - now())}`) : badge('waiting', `Starts in ${duration(start - now())}`)),
    facts([
      ['From', time(start)], ['For', duration(end - start)], ['Nodes', w.all ? 'All' : nodeLinks(w.nodes)], ['Planned by', w.user],
      ['Containers end', w.timeout_ms !== null && (w.timeout_ms ? `${duration(w.timeout_ms)} after its start` : 'at its start')],
    ]),
    !begun && h('p.note', null, w.allow_unlimited
      ? 'New work waits if its time limit reaches into the window. Work with no limit still starts.'
      : 'New work waits unless its time limit ends before the window.'),
    w.overrunning > 0 && h('p.due', null, `${count(w.overrunning, 'container')} ${begun ? 'still running' : 'may run into it'}: `,
      commas(w.overrunning_apps.map(id => h('a', {href: appAddress(id)}, id)))));
}

/** The nodes that admins have drained, together where the reason is the same. @param {ClusterNode[]} nodes */
function drainEntries(nodes) {
  const drained = [...Map.groupBy(nodes.filter(node => node.reason.startsWith('drained by ')), node => node.reason)];
  return [
    drained.slice(0, LISTED).map(([reason, same]) => h('li', {key: reason},
      h('div.summary', null, h('strong', null, `D${reason.slice(1)}`)),
      facts([['Nodes', nodeLinks(same.map(node => node.name))]]))),
    drained.length > LISTED && h('li.note', null, `${count(drained.slice(LISTED).flatMap(([, same]) => same).length, 'more node')} drained for other reasons.`),
  ].flat().filter(Boolean);
}

/** The list takes a pass over every container, so it is read only if a node has a window. @type {(nodes: ClusterNode[]) => Promise<WindowDetail[]>} */
const windowsOf = async nodes => (nodes.some(node => node.window) ? (await get('/windows')).windows : []);

/** @param {Child[]} entries */
const listed = entries => entries.length > 0 && card('Maintenance', null, h('ul.maintenance', null, entries));

/** For the cluster's page. It is nothing unless there is a window or a drain. @param {ClusterNode[]} nodes */
export const clusterMaintenance = async nodes => listed([...(await windowsOf(nodes)).map(windowEntry), ...drainEntries(nodes)]);

/** For a node's page, whose health has the reason for a drain. @param {ClusterNode} node */
export const nodeMaintenance = async node => listed((await windowsOf([node])).filter(w => w.all || w.nodes.includes(node.name)).map(windowEntry));
