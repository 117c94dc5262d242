// @ts-check
// What states and exit statuses are called, and how they look.

/** @import {Tone} from './parts.js' */
/** @import {App, ClusterNode, Container} from './types.js' */
import {sentence} from './format.js';
import {badge} from './parts.js';

/** @type {Record<string, [Tone, string?]>} */
const STATES = {
  ACCEPTED: ['waiting', 'Waiting'], RUNNING: ['active'], SUCCEEDED: ['good'], FINISHED: ['good'], FAILED: ['bad'],
  UNHEALTHY: ['bad'], LOST: ['bad'], DECOMMISSIONING: ['waiting', 'Draining'], DECOMMISSIONED: ['quiet', 'Drained'],
  SHUTDOWN: ['quiet', 'Shut down'], NEW: ['quiet', 'Not submitted'],
};

/** @param {string} state of an application, an attempt or a node */
export const stateName = state => STATES[state]?.[1] ?? sentence(state);

/** @param {string} state */
export const stateBadge = state => badge(STATES[state]?.[0] ?? 'quiet', stateName(state));

/** A node that died before its drain was over has not been drained. @param {ClusterNode} node */
export const nodeState = node => (node.manager_state === 'LOST' && node.lost_containers > 0 ? 'LOST' : node.state);

/** @param {App} app */
export function appState({application, live}) {
  if (application.final_status !== 'UNDEFINED') return application.final_status;
  return live?.state ?? 'RUNNING';
}

/** @param {App} app */
export const appQueue = ({application, live}) => live?.queue ?? application.final_queue ?? application.queue ?? '';

/** @typedef {'running' | 'succeeded' | 'failed' | 'preempted' | 'stopped'} Outcome */

/** @type {Record<number, [Outcome, string]>} */
const EXITS = {
  0: ['succeeded', 'Succeeded'],
  125: ['failed', 'Not prepared (125)'],
  126: ['failed', 'Not executable (126)'],
  127: ['failed', 'Not found (127)'],
  [-100]: ['stopped', 'Released or lost'],
  [-101]: ['failed', 'Node fault'],
  [-102]: ['preempted', 'Preempted'],
  [-104]: ['failed', 'Out of memory'],
  [-106]: ['stopped', 'Killed'],
  [-107]: ['stopped', 'Left over'],
  [-108]: ['preempted', 'Evicted'],
  [-110]: ['failed', 'Timed out'],
  [-111]: ['failed', 'Results or output not kept'],
  [-112]: ['failed', 'Its nodes went down'],
  [-113]: ['stopped', 'Requeued'],
};

/** @type {Record<number, [string, string]>} Linux's signals that end a process. Its exit status is then 128 more, as a shell gives it. */
const SIGNALS = {
  1: ['SIGHUP', 'hung up'], 2: ['SIGINT', 'interrupted'], 3: ['SIGQUIT', 'quit'], 4: ['SIGILL', 'illegal instruction'], 5: ['SIGTRAP', 'trap'],
  6: ['SIGABRT', 'aborted'], 7: ['SIGBUS', 'bus error'], 8: ['SIGFPE', 'arithmetic error'], 9: ['SIGKILL', 'killed'],
  10: ['SIGUSR1', 'user signal 1'], 11: ['SIGSEGV', 'segmentation fault'], 12: ['SIGUSR2', 'user signal 2'], 13: ['SIGPIPE', 'broken pipe'],
  14: ['SIGALRM', 'alarm'], 15: ['SIGTERM', 'terminated'], 24: ['SIGXCPU', 'CPU time limit exceeded'], 25: ['SIGXFSZ', 'file size limit exceeded'],
  31: ['SIGSYS', 'bad system call'],
};

/** @type {(exit: Container['exit_status']) => string | undefined} */
export const signalMeaning = exit => SIGNALS[(exit ?? 0) - 128]?.[1];

/** @type {(exit: Container['exit_status']) => [Outcome, string]} */
export function outcome(exit) {
  if (exit === null) return ['running', 'Running'];
  const signal = SIGNALS[exit - 128];
  return EXITS[exit] ?? [exit > 0 ? 'failed' : 'stopped', signal ? `${signal[0]} (${exit})` : `Exit ${exit}`];
}
