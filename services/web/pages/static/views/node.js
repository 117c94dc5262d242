// @ts-check
// One node: its health, and its containers.

/** @import {Child} from '../dom.js' */
/** @import {ClusterNode, Container, LiveApp, Resource, View} from '../types.js' */
import {appOf, logAddress, nodeAddress} from '../address.js';
import {get, now} from '../api.js';
import {h} from '../dom.js';
import {amount, count, duration, memory, number, percent, queueName, SECOND, serial, share, size} from '../format.js';
import {isBroken} from '../health.js';
import {card, clipped, code, empty, facts, figure, figures, heading, note, table} from '../parts.js';
import {nodeState, stateBadge} from '../status.js';
import {appLink} from './apps.js';
import {nodeMaintenance} from './maintenance.js';
import {nodeActions} from './node-actions.js';
import {historyCard} from './without-history.js';

const LISTED = 500;

/** @type {Record<string, string>} */
const HEALTH = {
  RUNNING: 'It is healthy, and takes containers.',
  UNHEALTHY: 'It takes no new containers until it is healthy again. Those that it has go on.',
  DECOMMISSIONING: 'It takes no new containers, and waits for those that it has.',
  DECOMMISSIONED: 'It is empty, and takes no containers until it is resumed.',
};

/** @type {Record<string, string>} */
const DEPARTURES = {LOST: 'It stopped answering', SHUTDOWN: 'Its node manager was stopped'};

/** @param {ClusterNode} node */
function condition(node) {
  const departure = DEPARTURES[node.manager_state], lost = node.lost_containers;
  if (departure) {
    return [departure, lost > 0 && `, and ${count(lost, 'container')} ${lost === 1 ? 'was' : 'were'} lost with it`, '.',
      node.drained_by && ' If it comes back, it takes no containers until it is resumed.'];
  }
  if (isBroken('resourcetracker')) return 'Its health is not known, and it starts no containers, until the resourcetracker service is back.';
  if (isBroken('scheduler') && node.state === 'RUNNING') return 'It was healthy when the scheduler stopped working, and gets no new containers until that is back.';
  return HEALTH[node.state];
}

/** @param {ClusterNode} node */
function summary(node) {
  /** @type {(label: string, used: number, all: number, print: (n: number) => string) => Child} */
  const use = (label, used, all, print) => figure(label, percent(share(used, all)), `${print(used)} of ${print(all)}`, share(used, all));
  return figures(
    use('Vcores', node.used.vcores, node.capacity.vcores, number),
    use('Memory', node.used.memory_mib, node.capacity.memory_mib, memory),
    Object.entries(node.capacity.others ?? {}).map(([name, n]) => use(name, node.used.others?.[name] ?? 0, n, number)),
    figure('Containers', number(node.containers), 'on it now'));
}

/** @param {ClusterNode} node */
const health = node => card('Health', null,
  h('p', null, condition(node)),
  facts([
    ['Reason', node.reason],
    ['Containers end in', node.state === 'DECOMMISSIONING' && node.grace_ms !== null && duration(node.grace_ms)],
    ['Its clock', Math.abs(node.clock_skew_ms) >= SECOND && `${duration(Math.abs(node.clock_skew_ms))} ${node.clock_skew_ms > 0 ? 'ahead' : 'behind'}`],
    ['Version', node.version || 'unknown'],
    ['Reserved', node.reserved.memory_mib > 0 && size(node.reserved)],
    ['Opportunistic', node.opportunistic.memory_mib > 0 && size(node.opportunistic)],
  ]));

/** @type {(title: string, resource: Resource) => import('../parts.js').Column<Container>} */
const sized = (title, resource) => ({title, class: 'number extra', cell: c => c.resources && amount(resource, c.resources[resource])});

/** @type {(apps: Map<string, LiveApp>) => import('../parts.js').Column<Container>[]} */
const columns = apps => [
  {title: 'Application', class: 'wide', cell: c => appLink(appOf(c.id), apps.get(appOf(c.id))?.name)},
  {title: 'Container', cell: c => [h('a', {href: logAddress(c.id), title: c.id}, serial(c.id)), c.master && h('span.muted', null, ' master')]},
  {title: 'User', class: 'extra short', cell: c => clipped(c.user)},
  {title: 'Queue', class: 'extra short', cell: c => clipped(queueName(apps.get(appOf(c.id))?.queue ?? c.queue ?? ''))},
  sized('Vcores', 'vcores'), sized('Memory', 'memory_mib'),
  {title: 'Age', class: 'number', cell: c => c.started_at && duration(now() - Date.parse(c.started_at))},
];

/** @param {ClusterNode} node */
async function containersCard(node) {
  /** @type {{containers: Container[], applications: LiveApp[], next_page?: string}} */
  const {containers, applications, next_page} = node.containers ? await get(`${nodeAddress(node.name)}/containers`, {limit: LISTED}) : {containers: [], applications: []};
  return card('Containers', null,
    containers.length ? table(columns(new Map(applications.map(app => [app.id, app]))), containers, c => c.id) : empty('No containers', 'Nothing runs on this node now.'),
    next_page && note(`The first ${containers.length} of ${number(node.containers)}. `, code('weft node show'), ' lists them all.'));
}

/**
 * @param {string} name
 * @returns {View}
 */
export function nodeView(name) {
  return {
    title: () => name,
    async load() {
      /** @type {ClusterNode} */
      const node = await get(nodeAddress(name));
      return [
        heading(node.name, stateBadge(nodeState(node)), nodeActions(node)),
        facts([
          ['Rack', h('a', {href: `/?${new URLSearchParams({node: node.rack})}`}, node.rack)], ['Host', node.host], ['Partition', node.partition],
          ['Attributes', Object.keys(node.attributes).length > 0 && Object.entries(node.attributes).map(([key, value]) => h('span.chip', null, `${key}=${value}`))],
        ]),
        summary(node),
        health(node),
        await nodeMaintenance(node),
        await historyCard('Containers', () => containersCard(node)),
      ];
    },
  };
}
