// @ts-check
// One node: its health, its containers, and its drain.

/** @import {Child} from '../dom.js' */
/** @import {ClusterNode, Container, Resource, View} from '../types.js' */
import {appAddress, appOf, logAddress, nodeAddress} from '../address.js';
import {get, now, post} from '../api.js';
import {confirm} from '../confirm.js';
import {h} from '../dom.js';
import {amount, count, duration, HOUR, memory, MINUTE, number, percent, queueName, SECOND, serial, share, size} from '../format.js';
import {card, clipped, code, empty, facts, figure, figures, heading, note, table} from '../parts.js';
import {stateBadge} from '../status.js';
import {appLink} from './apps.js';
import {nodeMaintenance} from './maintenance.js';
import {withoutHistory} from './without-history.js';

const LISTED = 500;

/** How many applications' names one update looks up. */
const LOOKUPS = 12;

/** @type {Record<string, string>} */
const HEALTH = {
  RUNNING: 'It is healthy, and takes containers.',
  UNHEALTHY: 'It takes no new containers until it is healthy again. Those that it has go on.',
  DECOMMISSIONING: 'It takes no new containers, and waits for those that it has.',
  DECOMMISSIONED: 'It is empty, and takes no containers until it is resumed.',
  LOST: 'It fell silent, and its containers were given up.',
  SHUTDOWN: 'Its node manager was stopped.',
};

/** @param {ClusterNode} node */
const drain = node => confirm({
  title: 'Drain this node?', verb: 'Drain', danger: true,
  body: [
    h('p', null, h('strong', null, node.name), ` will take no new containers until it is resumed. It has ${count(node.containers, 'container')}.`),
    h('label', null, 'Containers that are still running', h('select', {name: 'timeout'},
      h('option', {value: ''}, node.grace_ms === null ? 'Let them finish' : 'Keep the present timeout'),
      [HOUR, 10 * MINUTE, MINUTE].map(ms => h('option', {value: ms}, `End them after ${duration(ms)}`)),
      h('option', {value: 0}, 'End them now'))),
  ],
  act: form => post(`${nodeAddress(node.name)}/drain`, form.get('timeout') ? {timeout_ms: Number(form.get('timeout'))} : {}),
});

/** @param {ClusterNode} node */
const resume = node => confirm({
  title: 'Resume this node?', verb: 'Resume',
  body: h('p', null, h('strong', null, node.name), ' will take containers again, if it is healthy.'),
  act: () => post(`${nodeAddress(node.name)}/resume`),
});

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
  h('p', null, HEALTH[node.state]),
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

/** @type {(names: Map<string, string>) => import('../parts.js').Column<Container>[]} */
const columns = names => [
  {title: 'Application', class: 'wide', cell: c => appLink(appOf(c.id), names.get(appOf(c.id)))},
  {title: 'Container', cell: c => [h('a', {href: logAddress(c.id), title: c.id}, serial(c.id)), c.master && h('span.muted', null, ' master')]},
  {title: 'User', class: 'extra short', cell: c => clipped(c.user)},
  {title: 'Queue', class: 'extra short', cell: c => clipped(queueName(c.queue ?? ''))},
  sized('Vcores', 'vcores'), sized('Memory', 'memory_mib'),
  {title: 'Age', class: 'number', cell: c => c.started_at && duration(now() - Date.parse(c.started_at))},
];

/** @type {(containers: Container[], known: Map<string, string>) => Promise<Map<string, string>>} The names of their applications. */
async function namesOf(containers, known) {
  const apps = new Set(containers.map(c => appOf(c.id))), names = new Map([...known].filter(([id]) => apps.has(id)));
  await Promise.all([...apps].filter(id => !names.has(id)).slice(0, LOOKUPS).map(async id => {
    names.set(id, (await get(`${appAddress(id)}/containers`, {limit: 1})).application.name);
  }));
  return names;
}

/**
 * @param {string} name
 * @returns {View}
 */
export function nodeView(name) {
  let names = new Map();

  /** @param {ClusterNode} node */
  async function containersCard(node) {
    /** @type {{containers: Container[], next_page?: string}} */
    const {containers, next_page} = node.containers ? await get(`${nodeAddress(name)}/containers`, {limit: LISTED}) : {containers: []};
    names = await namesOf(containers, names);
    return card('Containers', null,
      containers.length ? table(columns(names), containers, c => c.id) : empty('No containers', 'Nothing runs on this node now.'),
      next_page && note(`The first ${containers.length} of ${number(node.containers)}. `, code('weft node show'), ' lists them all.'));
  }

  return {
    title: () => name,
    async load() {
      /** @type {ClusterNode} */
      const node = await get(nodeAddress(name));
      const drained = node.state.startsWith('DECOMMISSION');
      return [
        heading(node.name, stateBadge(node.state),
          node.state !== 'RUNNING' && h('button', {type: 'button', name: 'resume', onclick: () => resume(node)}, 'Resume…'),
          !(drained && !node.containers) && h('button.danger', {type: 'button', name: 'drain', onclick: () => drain(node)}, 'Drain…')),
        facts([
          ['Rack', h('a', {href: `/?${new URLSearchParams({node: node.rack})}`}, node.rack)], ['Host', node.host], ['Partition', node.partition],
          ['Attributes', Object.keys(node.attributes).length > 0 && Object.entries(node.attributes).map(([key, value]) => h('span.chip', null, `${key}=${value}`))],
        ]),
        summary(node),
        health(node),
        await nodeMaintenance(node),
        await containersCard(node).catch(withoutHistory('Containers')),
      ];
    },
  };
}
