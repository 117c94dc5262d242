// @ts-check
// One application. What is wrong comes first: its failures, and why it waits.

/** @import {Child} from '../dom.js' */
/** @import {App, Detail, View} from '../types.js' */
import {appAddress, appsAddress, webURL} from '../address.js';
import {get} from '../api.js';
import {h} from '../dom.js';
import {appName, number, queueName, size, time} from '../format.js';
import {facts, figure, figures, heading} from '../parts.js';
import {appQueue, appState, stateBadge} from '../status.js';
import {actions} from './app-actions.js';
import {localityCard, memoryCard} from './app-fit.js';
import {logsCard} from './app-logs.js';
import {failuresCard, isForMaster, waitsCard} from './app-problems.js';
import {timelineCard} from './app-timeline.js';
import {appDuration, vcoreSeconds} from './apps.js';

/** How many failed containers are listed. */
const FAILURES = 50;

/** @type {(app: App, sample: Detail) => Child} */
function about(app, sample) {
  const {id, user, tags = [], priority, submitted_at} = app.application, queue = appQueue(app);
  const tracking = app.live?.attempts?.at(-1)?.tracking_url || sample.attempts.at(-1)?.tracking_url || '', href = webURL(tracking);
  return facts([
    ['Id', h('span.id', null, id)],
    ['User', user && h('a', {href: appsAddress({user})}, user)],
    ['Queue', queue && h('a', {href: appsAddress({queue})}, queueName(queue))],
    ['Priority', (app.live?.priority ?? priority) || null],
    ['Submitted', submitted_at && time(Date.parse(submitted_at))],
    ['Tags', tags?.length > 0 && tags.map(tag => h('a.chip', {href: appsAddress({tag})}, tag))],
    ['Tracking', href ? h('a', {href, target: '_blank', rel: 'noopener noreferrer'}, tracking) : tracking],
  ]);
}

/** @type {(app: App, sample: Detail) => Child} */
function summary(app, sample) {
  const {totals, live} = app, ended = Boolean(app.application.finished_at);
  const lost = sample.attempts.filter(attempt => attempt.state === 'FAILED').length;
  const waiting = (live?.pending ?? 0) + (app.waits?.some(isForMaster) ? 1 : 0); // pending leaves out the master
  return figures(
    figure('Duration', appDuration(app) || '–', ended ? 'in all' : 'so far'),
    figure('Running', number(totals.running), live && !ended && totals.running ? size(live.used) : 'containers'),
    figure('Waiting', number(waiting), waiting === 1 ? 'container' : 'containers'),
    figure('Ended', number(totals.containers - totals.running), totals.failed ? h('span.failing', null, `${number(totals.failed)} failed`) : 'none failed'),
    figure('Attempts', number(sample.attempts.length), lost ? h('span.failing', null, `${number(lost)} failed`) : 'none failed'),
    figure('Vcore-seconds', number(Math.round(vcoreSeconds(app))), ended ? 'in all' : 'so far'));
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

/**
 * @param {string} id
 * @returns {View}
 */
export function appView(id) {
  const path = appAddress(id), timeline = timelineCard(id), memory = memoryCard(), logs = logsCard(id), ended = cached(), failed = cached();
  let name = id;
  return {
    title: () => name,
    async load() {
      /** @type {App} */
      const app = await get(path);
      const {application, totals} = app;
      name = appName(id, application.name);
      const read = () => get(`${path}/containers`, {sample: true}).catch(error => {
        if (error.status !== 404) throw error;
        return {attempts: [], containers: [], totals}; // history is a moment behind a submission
      });
      /** @type {[Detail, Child]} */
      const [sample, output] = await Promise.all([application.finished_at ? ended(totals, read) : read(), logs()]);
      /** @type {Detail | false} The sample has failures too, but with their diagnostics cut short. */
      const failures = totals.failed > 0 && await failed(Math.min(totals.failed, FAILURES), () =>
        get(`${path}/containers`, {failed: true, limit: sample.attempts.length + FAILURES}));
      return [
        heading(name, stateBadge(appState(app)), !application.finished_at && actions(app)),
        about(app, sample),
        summary(app, sample),
        failuresCard(app, sample.attempts, failures ? failures.containers : []),
        waitsCard(app),
        await timeline(app, sample),
        h('div.pair', null, localityCard(totals), memory(totals)),
        output,
      ];
    },
  };
}
