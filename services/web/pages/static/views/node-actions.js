// @ts-check

/** @import {ClusterNode} from '../types.js' */
import {nodeAddress} from '../address.js';
import {get, post} from '../api.js';
import {actionButton, confirm} from '../confirm.js';
import {h} from '../dom.js';
import {count, duration, HOUR, MINUTE} from '../format.js';
import {rights} from '../rights.js';
import {stateName} from '../status.js';

/** What each choice of the drain's dialog sends, if it is not a timeout. @type {Record<string, object>} */
const NO_NEW_TIMEOUT = {finish: {no_timeout: true}, keep: {}};

/** @param {ClusterNode} node */
const timeoutChoice = node => h('label', null, 'Containers that are still running', h('select', {name: 'timeout'},
  node.grace_ms !== null && h('option', {value: 'keep'}, `Keep the present timeout (${duration(node.grace_ms)} left)`),
  h('option', {value: 'finish'}, 'Let them finish'),
  [HOUR, 10 * MINUTE, MINUTE].map(ms => h('option', {value: ms}, `End them after ${duration(ms)}`)),
  h('option', {value: 0}, 'End them now')));

/**
 * Takes an action, and describes the node as it is afterwards: another admin or a maintenance window may have a say too.
 * @type {(name: string, action: string, body: object, describe: (node: ClusterNode) => string) => Promise<string>}
 */
async function change(name, action, body, describe) {
  await post(`${nodeAddress(name)}/${action}`, body);
  return get(nodeAddress(name)).then(describe, () => `The cluster has taken the request to ${action} ${name}.`);
}

/** @param {ClusterNode} node */
function afterDrain(node) {
  if (node.state === 'DECOMMISSIONED') return `${node.name} is drained.`;
  if (node.grace_ms === null) return `${node.name} is draining, and has no timeout left to run.`;
  return `${node.name} is draining. Its containers will be ended ${node.grace_ms > 0 ? `in ${duration(node.grace_ms)}` : 'now'}.`;
}

/** @param {ClusterNode} node */
function afterResume(node) {
  if (node.state === 'RUNNING') return `${node.name} takes containers again.`;
  return `${node.name} has been resumed, but takes no containers yet: it is ${stateName(node.state).toLowerCase()}${node.reason && ` (${node.reason})`}.`;
}

/** @param {ClusterNode} node */
function drain(node) {
  const connected = node.manager_state === 'RUNNING';
  confirm({
    title: 'Drain this node?', verb: 'Drain', doing: 'Draining…', danger: true,
    body: [
      h('p', null, h('strong', null, node.name), ' will take no new containers until it is resumed',
        connected ? `. It has ${count(node.containers, 'container')}.` : ', even if its node manager comes back.'),
      connected && timeoutChoice(node),
      h('label', null, 'Reason', h('input', {name: 'reason', autocomplete: 'off', placeholder: node.drained_by ? 'As before' : 'Optional. Everyone can see it.'})),
    ],
    act(form) {
      const choice = String(form.get('timeout') ?? 'keep'), reason = String(form.get('reason')).trim();
      return change(node.name, 'drain', {reason, ...(NO_NEW_TIMEOUT[choice] ?? {timeout_ms: Number(choice)})}, afterDrain);
    },
  });
}

/** @param {ClusterNode} node */
const resume = node => confirm({
  title: 'Resume this node?', verb: 'Resume', doing: 'Resuming…',
  body: h('p', null, h('strong', null, node.name), ' will take containers again', node.manager_state === 'RUNNING' ? ', if it is healthy.' : ' when its node manager is back.'),
  act: () => change(node.name, 'resume', {}, afterResume),
});

/** The actions that would change this node, for a user who may take them. @param {ClusterNode} node */
export const nodeActions = node => rights.admin && [
  (node.drained_by || node.cooling_down) && actionButton('resume', 'Resume…', () => resume(node)),
  (!node.drained_by || node.state === 'DECOMMISSIONING') && actionButton('drain', 'Drain…', () => drain(node), true),
];
