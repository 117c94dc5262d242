// @ts-check
// One application. What is wrong comes first: its failures, and why it waits.

/** @import {Child} from '../dom.js' */
/** @import {App, Attempt, Container, Detail, Pipeline, TaskCounts, View} from '../types.js' */
import {appAddress, appsAddress, webURL} from '../address.js';
import {get, Refusal} from '../api.js';
import {h} from '../dom.js';
import {appName, count, number, queueName, size, time} from '../format.js';
import {card, empty, facts, figure, figures, heading} from '../parts.js';
import {appQueue, appState, stateBadge} from '../status.js';
import {actions} from './app-actions.js';
import {localityCard, memoryCard} from './app-fit.js';
import {logsCard} from './app-logs.js';
import {pipelineCard} from './app-pipeline.js';
import {coming, failuresCard, isForMaster, waitsCard} from './app-problems.js';
import {cutShort, tasksCard} from './app-tasks.js';
import {timelineCard} from './app-timeline.js';
import {appDuration, vcoreSeconds} from './apps.js';

/** How many failed containers are listed. */
const FAILURES = 50;

/** @type {(app: App, attempts: Attempt[]) => Child} */
function about(app, attempts) {
  const {id, user, tags = [], priority, submitted_at} = app.application, queue = appQueue(app);
  const tracking = app.live?.attempts?.at(-1)?.tracking_url || attempts.at(-1)?.tracking_url || '', href = webURL(tracking);
  const begin = app.live?.begin_at, reserved = app.waits?.[0]?.latest_start;
  return facts([
    ['Id', h('span.id', null, id)],
    ['User', user && h('a', {href: appsAddress({user})}, user)],
    ['Queue', queue && h('a', {href: appsAddress({queue})}, queueName(queue))],
    ['Priority', (app.live?.priority ?? priority) || null],
    ['Submitted', submitted_at && time(Date.parse(submitted_at))],
    ['Not before', begin && coming(begin)],
    ['Starts by', reserved && !app.live?.running && coming(reserved)],
    ['Tags', tags?.length > 0 && tags.map(tag => h('a.chip', {href: appsAddress({tag})}, tag))],
    ['Tracking', href ? h('a', {href, target: '_blank', rel: 'noopener noreferrer'}, tracking) : tracking],
  ]);
}

/** @param {App} app */
const soFar = app => (app.application.finished_at ? 'in all' : 'so far');

/** @type {(app: App, ...between: Child[]) => Child} */
const timeAndCost = (app, ...between) => figures(
  figure('Duration', appDuration(app) || '–', soFar(app)), between, figure('Vcore-seconds', number(Math.round(vcoreSeconds(app))), soFar(app)));

/** @type {(app: App, running: number, noun: string) => Child} */
const runningFigure = ({application, live}, running, noun) =>
  figure('Running', number(running), live && !application.finished_at && running ? size(live.used) : noun);

/** @type {(n: number) => Child} */
const failing = n => (n ? h('span.failing', null, `${number(n)} failed`) : 'none failed');

/** @type {(app: App, attempts: Attempt[], progress: number | null) => Child} */
function summary(app, attempts, progress) {
  const {totals, live} = app, known = !app.missing?.includes('historywriter');
  const waiting = (live?.pending ?? 0) + (app.waits?.some(isForMaster) ? 1 : 0); // pending leaves out the master
  return timeAndCost(app,
    progress !== null && figure('Progress', `${Math.floor(100 * progress + 1e-4)}%`, 'maps and reduces together', progress),
    runningFigure(app, known ? totals.running : live?.running ?? 0, 'containers'),
    figure('Waiting', number(waiting), waiting === 1 ? 'container' : 'containers'),
    known && figure('Ended', number(totals.containers - totals.running), failing(totals.failed)),
    figure('Attempts', number(attempts.length), failing(attempts.filter(attempt => attempt.state === 'FAILED').length)));
}

/** A batch counts tasks, and not containers: one that failed and then succeeded has succeeded. @type {(app: App, counts: TaskCounts) => Child} */
function batchSummary(app, counts) {
  const {total, succeeded, failed, running, waiting} = counts;
  const others = cutShort(counts), noun = failed === 1 ? 'task' : 'tasks';
  return timeAndCost(app,
    figure('Succeeded', number(succeeded), `of ${count(total, 'task')}`),
    figure('Failed', h('span', {class: failed > 0 && 'failing'}, number(failed)), others > 0 ? `and ${number(others)} did not finish` : noun),
    runningFigure(app, running, 'tasks'),
    figure('Waiting', number(waiting), waiting === 1 ? 'task' : 'tasks'));
}

/**
 * Keeps a reply until what it depends on has changed.
 * @template T
 * @returns {(version: unknown, fetch: () => Promise<T>) => Promise<T>}
 */
function cached() {
  /** @type {{version: string, value: T} | undefined} */
  let last;
  return async (version, fetch) => {
    const text = JSON.stringify(version);
    if (last?.version !== text) last = {version: text, value: await fetch()};
    return last.value;
  };
}

/** @type {(title: string, refusal: Refusal) => Child} */
const unavailable = (title, {message}) => card(title, null, empty('Not available now', message));

/** Reads what history has of an application. Until that answers, the attempts are those that the scheduler knows. @param {string} id */
function historyReader(id) {
  const path = `${appAddress(id)}/containers`, timeline = timelineCard(id), memory = memoryCard(), ended = cached(), failed = cached();
  /** @type {(app: App, isBatch: boolean) => Promise<{attempts: Attempt[], failures?: Container[], cards: Child}>} */
  async function read(app, isBatch) {
    if (app.missing?.includes('historywriter')) throw new Refusal(503, 'History does not answer. The timeline, locality and memory will be here when it does.');
    const {totals} = app, readSample = () => get(path, {sample: true}).catch(error => {
      if (error.status !== 404) throw error;
      return {attempts: [], containers: [], totals}; // history is a moment behind a submission
    });
    /** @type {Detail} */
    const sample = await (app.application.finished_at ? ended(totals, readSample) : readSample());
    /** @type {Detail | false} The sample has failures too, but with their diagnostics cut short. */
    const failures = !isBatch && totals.failed > 0 &&
      await failed(Math.min(totals.failed, FAILURES), () => get(path, {failed: true, limit: sample.attempts.length + FAILURES}));
    const cards = [await timeline(app, sample), h('div.pair', null, localityCard(totals), memory(totals))];
    return {attempts: sample.attempts, failures: failures ? failures.containers : undefined, cards};
  }
  return (/** @type {App} */ app, /** @type {boolean} */ isBatch) => read(app, isBatch).catch(error => {
    if (!(error instanceof Refusal) || !error.passing) throw error;
    return {attempts: app.live?.attempts ?? [], failures: undefined, cards: unavailable('Timeline', error)};
  });
}

/** Only MapReduce's is shown: Spark's master, for one, always says a tenth. @param {App} app */
const masterProgress = async ({application: {id}, live}) =>
  (live?.type === 'MAPREDUCE' && live.state === 'RUNNING' ? (await get(`${appAddress(id)}/progress`)).progress : null);

/**
 * @param {string} asked
 * @returns {View}
 */
export function appView(asked) {
  const path = appAddress(asked), history = historyReader(asked), tasks = tasksCard(asked), logs = logsCard(asked);
  let name = asked;
  return {
    title: () => name,
    async load() {
      /** @type {App} */
      const app = await get(path, {partial: true});
      const {id, finished_at} = app.application;
      name = appName(id, app.application.name);
      /** @type {Pipeline | Refusal} In an upgrade, the cluster may not know this request or allow it yet. The rest of the page still works. */
      const pipeline = await get(`${path}/pipeline`).catch(error => {
        if (!(error instanceof Refusal) || error.status === 0 || error.status === 401) throw error;
        return error;
      });
      const own = pipeline instanceof Refusal ? undefined : pipeline.stages.find(stage => stage.id === id);
      const [listed, past, output, progress] = await Promise.all([own?.tasks && tasks(app), history(app, Boolean(own?.tasks)), logs(), masterProgress(app)]);
      if (own && listed?.counts) own.tasks = listed.counts; // they were read later, and the page must agree with itself
      return [
        heading(name, stateBadge(appState(app)), !finished_at && actions(app)),
        about(app, past.attempts),
        own?.tasks ? batchSummary(app, own.tasks) : summary(app, past.attempts, progress),
        failuresCard(app, past.attempts, past.failures),
        pipeline instanceof Refusal ? unavailable('Tasks and pipeline', pipeline) : pipelineCard(id, pipeline),
        waitsCard(app),
        listed?.card,
        past.cards,
        output(listed?.tasks ?? []),
      ];
    },
  };
}
