// @ts-check
// A batch as its tasks: which failed, with what line, and why. The cluster searches and pages them.

/** @import {Child} from '../dom.js' */
/** @import {Column, Tone} from '../parts.js' */
/** @import {App, Task, TaskContainer, TaskCounts, TaskPage} from '../types.js' */
import {appAddress, choice, go, nodeAddress, param, withParams} from '../address.js';
import {get, now, Refusal} from '../api.js';
import {h} from '../dom.js';
import {field} from '../field.js';
import {count, duration, number, sentence, serial, share} from '../format.js';
import {Lines} from '../lines.js';
import {badge, card, code, empty, note, segments, table, width} from '../parts.js';
import {outcome, signalMeaning} from '../status.js';

const PAGE = 15;

/** Output can be stored a moment after its task's end, so it is looked for this often. */
const LOOKS = 3;

/** Each is a value of the parameter `tasks`, and a key of the counts. */
const FILTERS = {
  '': 'All', failed: 'Failed', running: 'Running', waiting: 'Waiting', succeeded: 'Succeeded',
  skipped: 'Skipped', stopped: 'Stopped', unfinished: 'Unfinished', retried: 'Retried', lost: 'Lost with a node',
};

/** @type {Record<string, Tone>} */
const TONES = {FAILED: 'bad', RUNNING: 'active', WAITING: 'waiting', SUCCEEDED: 'good'};

/** Those that neither failed nor will succeed. @param {TaskCounts} counts */
export const cutShort = ({stopped, unfinished, skipped}) => stopped + unfinished + skipped;

/** @param {TaskCounts} counts */
export const taskBar = counts => h('div.task-bar', {'aria-hidden': 'true'},
  Object.entries({done: counts.succeeded, failed: counts.failed, stopped: cutShort(counts), running: counts.running})
    .map(([kind, n]) => n > 0 && h('i', {key: kind, class: kind, style: {width: width(share(n, counts.total))}})));

/** A word as a shell would need it. @param {string} word */
const quoted = word => (/^[\p{L}\p{N}_@%+=:,./{}#…-]+$/u.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`);

/** @param {TaskContainer} container */
const ending = ({exit_status, lost}) => (lost && exit_status === -100 ? 'Lost with its node' : outcome(exit_status)[1]);

/** @type {(container: TaskContainer, text: string) => Child} */
const outputLink = ({id}, text) => h('a', {href: withParams({container: id}), title: id}, text);

/** @type {(task: Task, lastWords?: string) => Child} */
function story({line, state, cause, containers}, lastWords) {
  const last = containers.at(-1), ended = last && last.exit_status !== null && state !== 'SUCCEEDED';
  const why = last && (last.diagnostics || signalMeaning(last.exit_status));
  return [
    line && h('div.line', {title: line}, line),
    cause && h('div.cause.muted', null, cause),
    ended && h('div.cause', null, h('strong', {class: state === 'FAILED' && 'failing'}, ending(last)), why && ` · ${why}`),
    lastWords && h('div.line.muted', {title: lastWords}, lastWords),
    !last && !cause && state === 'UNFINISHED' && h('div.cause.muted', null, 'It never started.'),
    containers.length > 1 && h('div.cause.muted', null, 'Before: ', containers.slice(0, -1).map((earlier, i) =>
      [i > 0 && ', ', outputLink(earlier, ending(earlier)), earlier.lost ? ` (${earlier.node})` : ` on ${earlier.node}`])),
  ];
}

/** @type {(task: Task, cell: (last: TaskContainer) => Child) => Child} */
const ofLast = ({containers}, cell) => containers.slice(-1).map(cell);

/** @type {(lastWords: Map<string, {text?: string}>, hasLines: boolean) => Column<Task>[]} */
const columns = (lastWords, hasLines) => [
  {title: 'Task', class: 'number', cell: task => task.index},
  {title: 'State', cell: task => badge(TONES[task.state] ?? 'quiet', sentence(task.state))},
  {title: hasLines ? 'Line and cause' : 'Cause', class: 'wide', cell: task => story(task, lastWords.get(task.containers.at(-1)?.id ?? '')?.text)},
  {title: 'Tries', class: 'number tries', cell: task => task.tries || ''},
  {title: 'Node', class: 'extra short', cell: task => ofLast(task, ({node}) => h('a', {href: nodeAddress(node), title: node}, node))},
  {title: 'Time', class: 'number extra', cell: task => ofLast(task, c => duration((c.finished_at ? Date.parse(c.finished_at) : now()) - Date.parse(c.started_at)))},
  {title: '', class: 'output', cell: task => ofLast(task, last => outputLink(last, 'Output'))},
];

/** The last line that a container wrote to standard error. @param {string} id */
async function lastError(id) {
  const lines = new Lines(true);
  for (const chunk of (await get(`/logs/${encodeURIComponent(id)}`, {cursor: 'tail'})).chunks) if (chunk.stderr) lines.add(chunk);
  return lines.kept.findLast(line => line.kind === 'stderr' && line.text.trim())?.text;
}

/** @type {(app: App, page: TaskPage) => Child} */
function rerunAdvice({application: {id, finished_at}}, {counts, rerunnable}) {
  const left = counts.failed + cutShort(counts);
  return rerunnable && left > 0 && h('p.rerun', null, finished_at ? 'Rerun' : 'When the batch has ended, rerun',
    ` the ${left === 1 ? 'task' : count(left, 'task')} that did not succeed with `, code(`weft run --rerun-failed ${serial(id)}`));
}

/** @param {TaskPage} page */
function settings({command, outline, retries, max_running}) {
  const remarks = [
    retries > 0 && `Each task has up to ${number(retries + 1)} tries.`, max_running > 0 && `Tasks run at most ${number(max_running)} at a time.`,
    outline && 'Only its user and the cluster’s admins see its command and its tasks’ lines.',
  ].filter(Boolean);
  return [
    command.length > 0 && h('pre.command', {tabindex: 0, 'aria-label': 'Command'}, command.map(quoted).join(' ')),
    remarks.length > 0 && note(remarks.join(' ')),
  ];
}

/** @type {(page: number, matches: number, shown: number) => Child} */
const pager = (page, matches, shown) => matches > PAGE && h('nav.pager', {'aria-label': 'Pages of tasks'},
  h('span.muted', null, `${number(page * PAGE + 1)} to ${number(page * PAGE + shown)} of ${count(matches, 'task')}`),
  page > 0 && h('a.button', {href: withParams({page: page > 1 ? String(page) : ''}), rel: 'prev'}, 'Previous'),
  (page + 1) * PAGE < matches && h('a.button', {href: withParams({page: String(page + 2)}), rel: 'next'}, 'Next'));

/** Only filters that would find something are offered. @type {(counts: TaskCounts, chosen: keyof FILTERS) => Child} */
function filters(counts, chosen) {
  const offered = Object.entries(FILTERS).map(([key, name]) => ({key, name, n: counts[/** @type {keyof TaskCounts} */ (key || 'total')]}))
    .filter(({key, n}) => n > 0 || !key || key === chosen);
  return segments('State', Object.fromEntries(offered.map(({key, name, n}) => [key, `${name} ${number(n)}`])), chosen, tasks => go(withParams({tasks, page: ''})));
}

/** @param {string} id */
export function tasksCard(id) {
  const search = field('search', 'Search by line or index', 'search');
  /** @type {Map<string, {text?: string, looks: number}>} Of the failed tasks on this page, by container. */
  let lastWords = new Map();

  /** @param {Task[]} tasks */
  async function readLastWords(tasks) {
    const failed = tasks.filter(task => task.state === 'FAILED').flatMap(task => task.containers.slice(-1));
    lastWords = new Map(await Promise.all(failed.map(async container => {
      const {text, looks} = lastWords.get(container.id) ?? {looks: 0};
      const found = text ?? (looks < LOOKS ? await lastError(container.id).catch(() => undefined) : undefined);
      return /** @type {const} */ ([container.id, {text: found, looks: looks + 1}]);
    })));
  }

  /** @param {keyof FILTERS} chosen */
  async function read(chosen) {
    const filter = chosen === 'retried' || chosen === 'lost' ? {[chosen]: true} : {state: chosen.toUpperCase()};
    /** @type {(page: number) => Promise<TaskPage>} */
    const fetchPage = page => get(`${appAddress(id)}/tasks`, {...filter, search: param('search'), offset: page * PAGE, limit: PAGE});
    const wanted = /^[1-9]\d{0,5}$/.test(param('page')) ? Number(param('page')) - 1 : 0, found = await fetchPage(wanted);
    // A list of running tasks shrinks under its reader.
    const page = Math.min(wanted, Math.max(Math.ceil(found.matches / PAGE) - 1, 0));
    return {page, found: page === wanted ? found : await fetchPage(page)};
  }

  /** @type {(app: App) => Promise<{card: Child, counts?: TaskCounts, tasks: Task[]}>} */
  return async app => {
    const chosen = choice('tasks', FILTERS), clear = h('a', {href: appAddress(id)}, 'Clear the filters');
    try {
      const {page, found} = await read(chosen), {tasks, counts, matches} = found;
      if (!found.outline) await readLastWords(tasks);
      return {counts, tasks, card: card('Tasks', null, settings(found), taskBar(counts), rerunAdvice(app, found),
        h('div.filters', {role: 'search', key: 'filters'}, search(), filters(counts, chosen)),
        found.behind && h('p.behind', null, 'This list is not up to date, since history is behind or is still being read.'),
        tasks.length > 0 ? h('div.tasks', null, table(columns(lastWords, tasks.some(task => task.line)), tasks, task => String(task.index)))
          : counts.total > 0 ? empty('No task matches', clear) : empty('Its list is empty'),
        pager(page, matches, tasks.length))};
    } catch (error) {
      if (!(error instanceof Refusal) || error.status === 401 || error.passing) throw error;
      return {tasks: [], card: card('Tasks', null, h('div.filters', {role: 'search', key: 'filters'}, search()), empty('The tasks cannot be listed', error.message, clear))};
    }
  };
}
