// @ts-check
// The page that `weft sim --html` writes. Its data is in the page itself.

/** @import {Bar, Group} from './charts/timeline.js' */
/** @import {Resource, Size} from './types.js' */
import {areaChart, palette} from './charts/area.js';
import {tipOf} from './charts/plot.js';
import {timelineChart, timelineLegend} from './charts/timeline.js';
import {h, patch} from './dom.js';
import {count, duration, number, percent, queueName, SECOND, sum} from './format.js';
import {badge, card, empty, figure, figures, heading, legend, note, segments} from './parts.js';
import {outcome, stateName} from './status.js';

/** @typedef {{from_s: number, to_s: number | null, exit_status: number | null, node: string, master?: boolean}} Container */

/**
 * @typedef {{name: string, queue: string, state: string, reason: string, submitted_s: number, started_s: number | null,
 *   finished_s: number | null, granted: number, containers: Container[]}} App
 */

/**
 * @type {{name: string, time_s: number, utilisation: number, mean_job_s: number | null, node_local: number | null, apps: number,
 *   finished: number, tasks: number, preempted: number,
 *   course: {step_s: number, capacity: Size[], queues: {name: string, periods: Size[]}[], apps: App[]}}}
 */
const run = JSON.parse(document.getElementById('data')?.textContent ?? '');
const {course} = run, span = {from: 0, to: run.time_s * SECOND, elapsed: true};

/** With more applications than this, each gets only a row. */
const ROOMY = 16;

/** @type {(key: string, kind: string, title: string, from: number, to: number | null, rows: [string, string][]) => Bar} Times are seconds. */
function bar(key, kind, title, from, to, rows) {
  const life = {from: from * SECOND, to: (to ?? run.time_s) * SECOND};
  return {key, kind, ...life, tip: () => tipOf(title, [...rows, ['Began', duration(life.from)], ['Lasted', duration(life.to - life.from)]])};
}

/** @type {(app: App, i: number) => Group} */
function group(app, i) {
  const bars = app.containers.map((c, j) => {
    const [kind, ending] = outcome(c.exit_status);
    return bar(`${i} ${j}`, c.master ? 'master' : kind, `${c.master ? 'Master' : 'Task'} of ${app.name}`, c.from_s, c.to_s, [
      ['State', ending], ['Queue', queueName(app.queue)], ['Node', c.node],
    ]);
  });
  const until = app.started_s ?? app.finished_s ?? run.time_s;
  if (until > app.submitted_s) bars.unshift(bar(`${i}`, 'queued', `${app.name} waits for its first task`, app.submitted_s, until, []));
  const drawn = app.containers.filter(c => !c.master).length;
  const tasks = drawn < app.granted ? `${number(drawn)} of ${count(app.granted, 'task')}` : count(app.granted, 'task');
  const detail = [queueName(app.queue), tasks, app.state !== 'FINISHED' && stateName(app.state), app.reason].filter(Boolean).join(' · ');
  return {name: app.name, detail, bars, lane: 6, room: 96};
}

function timeline() {
  const groups = course.apps.toSorted((a, b) => a.submitted_s - b.submitted_s).map(group);
  if (!groups.length) return card('Applications', null, empty('The scenario has no applications'));
  const drawn = sum(course.apps, app => app.containers.filter(c => !c.master).length);
  return card('Applications', timelineLegend(groups),
    (groups.length < run.apps || drawn < run.tasks) && note(
      `An even sample: ${groups.length} of ${count(run.apps, 'application')}, and ${number(drawn)} of ${count(run.tasks, 'task')}. The chart above counts every one.`),
    timelineChart('Applications and their tasks')({span, groups, marks: [], dense: groups.length > ROOMY}));
}

const chart = areaChart('Use over time, by queue'), coloured = palette(), applications = timeline();

/** @param {Resource} resource */
function show(resource) {
  const series = coloured(new Map(course.queues.map(q => [queueName(q.name), q.periods.map(use => use[resource])])));
  const limit = {name: 'Capacity', values: course.capacity.map(use => use[resource])};
  patch(/** @type {Element} */ (document.querySelector('main')), h('div.page', null,
    heading(run.name, badge('quiet', 'Simulation')),
    figures(
      figure('Time', duration(span.to), 'simulated'),
      figure('Utilisation', percent(run.utilisation), null, run.utilisation),
      figure('Applications', number(run.apps), `${number(run.finished)} finished`),
      figure('Mean job', run.mean_job_s === null ? '–' : duration(run.mean_job_s * SECOND), 'from submission to finish'),
      figure('Tasks', number(run.tasks), `${number(run.preempted)} preempted`),
      run.node_local !== null && figure('Locality', percent(run.node_local), 'on a named host')),
    card('Use by queue', segments('Resource', {vcores: 'Vcores', memory_mib: 'Memory'}, resource, show),
      chart({span, step: course.step_s * SECOND, series, limit, measure: resource, height: 260, blank: 'Nothing ran'}),
      legend(series.map(s => [s.kind, s.name]))),
    applications));
}

show('vcores');
