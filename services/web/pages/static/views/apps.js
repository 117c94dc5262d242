// @ts-check
// Applications, live and finished together.

/** @import {Column} from '../parts.js' */
/** @import {App, View} from '../types.js' */
import {appAddress, choice, go, param, withParams} from '../address.js';
import {get, now, Refusal} from '../api.js';
import {h} from '../dom.js';
import {field} from '../field.js';
import {appName, count, DAY, duration, HOUR, number, queueName, time} from '../format.js';
import {needHistory} from '../health.js';
import {clipped, code, empty, heading, segments, table} from '../parts.js';
import {appQueue, appState, stateBadge} from '../status.js';

const STATUSES = {'': 'All', UNDEFINED: 'Live', SUCCEEDED: 'Succeeded', FAILED: 'Failed', KILLED: 'Killed'};
const AGES = {'': 'Any time', hour: 'Hour', day: 'Day', week: 'Week'};
const AGE = {hour: HOUR, day: DAY, week: 7 * DAY};

/** The orders that begin with the least. */
const RISING = ['name', 'user', 'queue'];

/** @param {App} app */
export function appDuration({application: {submitted_at, finished_at}}) {
  return submitted_at && duration((finished_at ? Date.parse(finished_at) : now()) - Date.parse(submitted_at));
}

/** @param {App} app History counts a container when it ends, and the live report as it runs. */
export const vcoreSeconds = ({totals, live}) => Math.max(totals.vcore_seconds, live?.usage.vcore_seconds ?? 0);

/** @param {App} app */
const containers = ({totals, live}) => [
  totals.failed > 0 && h('span.aside.failing.extra', null, `${number(totals.failed)} failed`),
  live && live.running > 0 && h('span.aside.extra', null, `${number(live.running)} running`),
  live && live.pending > 0 && h('span.aside.extra', null, `${number(live.pending)} waiting`),
  number(totals.containers),
];

/** @type {(id: string, name?: string) => import('../dom.js').Child} */
export const appLink = (id, name) => {
  const text = appName(id, name);
  return h('div.named', null, h('a', {href: appAddress(id), title: name}, text), text !== id && h('span.id.extra', null, id));
};

/** @returns {(Column<App> & {order?: string})[]} */
export const appColumns = () => [
  {title: 'Name', order: 'name', class: 'wide', cell: ({application: {id, name}}) => appLink(id, name)},
  {title: 'Status', cell: app => stateBadge(appState(app))},
  {title: 'User', order: 'user', class: 'extra short', cell: app => clipped(app.application.user)},
  {title: 'Queue', order: 'queue', class: 'extra short', cell: app => clipped(queueName(appQueue(app)))},
  {title: 'Submitted', order: 'newest', class: 'number extra', cell: ({application: {submitted_at}}) => submitted_at && time(Date.parse(submitted_at))},
  {title: 'Duration', order: 'duration', class: 'number', cell: appDuration},
  {title: 'Containers', order: 'containers', class: 'number extra', cell: containers},
  {title: 'Vcore-seconds', order: 'vcore_seconds', class: 'number extra', cell: app => number(Math.round(vcoreSeconds(app)))},
];

const isReversed = () => param('reverse') === 'true';

/** @param {Column<App> & {order?: string}} column */
function sortable(column) {
  const {order} = column;
  if (!order) return column;
  const chosen = order === (param('order') || 'newest'), reversed = isReversed();
  const onclick = () => go(withParams({order, reverse: chosen && !reversed ? 'true' : '', page: ''}));
  const sort = RISING.includes(order) === reversed ? 'descending' : 'ascending';
  return {...column, title: h('button.plain', {type: 'button', value: order, onclick}, column.title), sort: chosen ? sort : undefined};
}

function none() {
  if (/^application_\d+_\d+$/.test(param('name'))) return empty('That is an id', h('a', {href: appAddress(param('name'))}, `Open ${param('name')}`));
  if (['name', 'user', 'queue', 'tag', 'status', 'age', 'page'].some(param)) return empty('No application matches', h('a', {href: '/apps'}, 'Clear the filters'));
  return empty('No applications yet', ['Try ', code('weft run -n 20 -- sleep 30'), ', and it will appear here.']);
}

/** The API's pages lead only forward, so the tab remembers where each of the last pages was reached from. */
const TRAIL = 'weft.trail', TRAIL_LENGTH = 200;

/** @returns {[string, string][]} */
const trail = () => JSON.parse(sessionStorage.getItem(TRAIL) ?? '[]');

/** @type {(shown: number, next: string) => import('../dom.js').Child} */
function pager(shown, next) {
  const page = param('page'), before = new Map(trail()).get(page);
  const onclick = () => sessionStorage.setItem(TRAIL, JSON.stringify([...trail(), [next, page]].slice(-TRAIL_LENGTH)));
  return h('nav.pager', {'aria-label': 'Pages of applications'},
    h('span.muted', null, count(shown, 'application'), (page || next) && ' on this page'),
    page && h('a.button', {href: withParams({page: before ?? ''}), rel: 'prev'}, before === undefined ? 'First' : 'Previous'),
    next && h('a.button', {href: withParams({page: next}), rel: 'next', onclick}, 'Next'));
}

/** @returns {View} */
export function appsView() {
  const fields = [field('name', 'Search by name', 'search'), field('user', 'User'), field('queue', 'Queue'), field('tag', 'Tag')];
  let shownPage = param('page');

  async function results() {
    needHistory();
    const age = choice('age', AGES);
    const query = Object.fromEntries(['name', 'user', 'queue', 'tag', 'status', 'order', 'limit', 'page'].map(name => [name, param(name)]));
    try {
      /** @type {{applications: App[], next_page: string}} */
      const {applications, next_page} = await get('/apps', {...query, partial: true, reverse: isReversed(), since: age && new Date(now() - AGE[age]).toISOString()});
      if (!applications.length) return none();
      return [table(appColumns().map(sortable), applications, app => app.application.id), pager(applications.length, next_page)];
    } catch (error) {
      // The filters stay, so that the one at fault can be put right.
      if (!(error instanceof Refusal) || ![400, 422].includes(error.status)) throw error;
      return empty('These filters cannot be used', error.message, h('a', {href: '/apps'}, 'Clear the filters'));
    }
  }

  return {
    title: () => 'Applications',
    async load() {
      const page = param('page'), found = await results();
      if (page !== shownPage) scrollTo(0, 0); // the links that turn the page are at its foot
      shownPage = page;
      return [
        heading('Applications', null),
        h('section.card', null,
          h('div.filters', {role: 'search'}, fields.map(draw => draw()),
            segments('Status', STATUSES, choice('status', STATUSES), status => go(withParams({status, page: ''}))),
            segments('Submitted in the last', AGES, choice('age', AGES), age => go(withParams({age, page: ''})))),
          found),
      ];
    },
  };
}
