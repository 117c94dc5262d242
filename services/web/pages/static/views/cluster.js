// @ts-check
// The cluster: what it has, its use over time, and its nodes.

/** @import {App, ClusterNode, Queue, Resource, View} from '../types.js' */
import {appsAddress, choice, go, nodeAddress, param, withParams} from '../address.js';
import {get, now} from '../api.js';
import {areaChart, palette} from '../charts/area.js';
import {nodeLegend, nodeMap} from '../charts/nodemap.js';
import {h} from '../dom.js';
import {field} from '../field.js';
import {amount, count, DAY, HOUR, MINUTE, naturally, number, percent, queueName, SECOND, sentence, share, sum} from '../format.js';
import {health, works} from '../health.js';
import {badge, card, code, empty, figure, figures, heading, legend, note, segments, table} from '../parts.js';
import {nodeState, stateBadge, stateName} from '../status.js';
import {meanUse} from '../usage.js';
import {appColumns} from './apps.js';
import {clusterMaintenance} from './maintenance.js';
import {chosenResource, resourceSwitch} from './resource.js';
import {historyCard} from './without-history.js';

/** The length of each range, and of its periods. */
const RANGES = {
  '5m': [5 * MINUTE, 10 * SECOND], '1h': [HOUR, 30 * SECOND], '6h': [6 * HOUR, 3 * MINUTE], '24h': [DAY, 10 * MINUTE], '7d': [7 * DAY, HOUR],
};

const LISTED = 8;

/** @type {(nodes: ClusterNode[], resource: Resource) => number} A node that takes no containers adds only what they still hold. */
const capacity = (nodes, resource) => sum(nodes, node => (node.state === 'RUNNING' ? node.capacity : node.used)[resource]);

/** @type {(nodes: ClusterNode[], roots: Queue[]) => import('../dom.js').Child} */
function summary(nodes, roots) {
  const up = nodes.filter(node => node.state === 'RUNNING').length, waiting = sum(roots, root => root.pending_containers);
  /** @type {(label: string, resource: Resource) => import('../dom.js').Child} */
  const use = (label, resource) => {
    const used = sum(nodes, node => node.used[resource]), all = capacity(nodes, resource);
    return figure(label, percent(share(used, all)), `${amount(resource, used)} of ${amount(resource, all)}`, share(used, all));
  };
  return figures(
    use('Vcores', 'vcores'),
    use('Memory', 'memory_mib'),
    figure('Nodes', number(up), up < nodes.length ? `${number(nodes.length - up)} more out of service` : `in ${count(new Set(nodes.map(node => node.rack)).size, 'rack')}`),
    figure('Applications', number(roots[0].apps), 'live'),
    figure('Containers', number(sum(nodes, node => node.containers)), 'running'),
    figure('Waiting', number(waiting), waiting === 1 ? 'container' : 'containers'));
}

/** @type {(title: string, nodes: ClusterNode[]) => import('../dom.js').Child} */
const nodeLinks = (title, nodes) => h('div.chips', null,
  h('span.muted', null, title),
  nodes.slice(0, LISTED).map(node => h('a.chip', {key: node.name, href: nodeAddress(node.name)}, node.name, node.state !== 'RUNNING' && stateBadge(nodeState(node)))),
  nodes.length > LISTED && h('span.muted', null, `and ${number(nodes.length - LISTED)} more`));

const servicesCard = () => health.services.length > 0 && card('Services', null, h('div.chips', null, health.services.map(service =>
  h('span.chip', {key: service.name}, service.name, badge(service.state === 'UP' ? 'good' : works(service) ? 'quiet' : 'bad', sentence(service.state))))));

async function appsCard() {
  /** @type {{applications: App[]}} */
  const {applications} = await get('/apps', {status: 'UNDEFINED', limit: LISTED});
  if (!applications.length) return card('Live applications', null, note('None is running. Try ', code('weft run -n 20 -- sleep 30')));
  return card('Live applications', h('a', {href: appsAddress({status: 'UNDEFINED'})}, 'See all'), table(appColumns(), applications, app => app.application.id));
}

/** @returns {View} */
export function clusterView() {
  const chart = areaChart('Use over time, by queue'), coloured = palette();
  const map = nodeMap(), search = field('node', 'Find a node, rack or state', 'search');

  /** @param {ClusterNode[]} nodes */
  function nodesCard(nodes) {
    if (!nodes.length) return card('Nodes', null, empty('No node has joined', ['Start one with ', code('weft serve nodemanager'), '.']));
    const wanted = param('node').toLowerCase();
    /** @param {ClusterNode} node */
    const matches = node => !wanted || [node.name, node.rack, node.partition, stateName(nodeState(node))].some(text => text.toLowerCase().includes(wanted));
    const listed = nodes.filter(wanted ? matches : node => node.state !== 'RUNNING').sort((a, b) => naturally(a.name, b.name));
    return card('Nodes', search(),
      wanted ? nodeLinks(listed.length ? 'Found' : 'No node matches.', listed) : listed.length > 0 && nodeLinks('Out of service', listed),
      map({nodes, matches, open: node => go(nodeAddress(node.name))}),
      nodeLegend());
  }

  /** @param {Promise<ClusterNode[]>} nodes */
  async function useCard(nodes) {
    const range = choice('range', RANGES), resource = chosenResource(), [length, step] = RANGES[range];
    const use = await meanUse({from: now() - length, to: now(), step}, resource === 'vcores' ? 'vcore_seconds' : 'memory_mib_seconds', {by: 'queue'});
    const series = coloured(new Map([...use.byQueue].map(([queue, values]) => [queueName(queue), values])));
    const limit = {name: 'Capacity now', values: Array(use.periods).fill(capacity(await nodes, resource))};
    const ranges = Object.fromEntries(Object.keys(RANGES).map(key => [key, key]));
    return card('Use by queue', [resourceSwitch(), segments('Range', ranges, String(range), key => go(withParams({range: key})))],
      chart({...use, series, limit, measure: resource, height: 240, blank: `Nothing ran in the last ${range}`}),
      legend(series.map(s => [s.kind, s.name])));
  }

  return {
    title: () => 'Cluster',
    async load() {
      /** @type {Promise<ClusterNode[]>} */
      const listing = get('/nodes').then(reply => reply.nodes);
      const [nodes, use, apps] = await Promise.all([
        listing, historyCard('Use by queue', () => useCard(listing)), historyCard('Live applications', appsCard),
      ]);
      const partitions = new Set(['', ...nodes.map(node => node.partition)]);
      const roots = await Promise.all([...partitions].map(async partition => (await get('/queues', {partition})).queues[0]));
      return [heading('Cluster', null), summary(nodes, roots), await clusterMaintenance(nodes), use, nodesCard(nodes), apps, servicesCard()];
    },
  };
}
