// @ts-check
// An application's containers across its attempts, beneath the true number that ran.

/** @import {Bar, Group} from '../charts/timeline.js' */
/** @import {App, Attempt, Container, Detail} from '../types.js' */
import {go, logAddress} from '../address.js';
import {now} from '../api.js';
import {areaChart} from '../charts/area.js';
import {tipOf} from '../charts/plot.js';
import {timelineChart, timelineLegend} from '../charts/timeline.js';
import {h} from '../dom.js';
import {count, duration, memory, number, SECOND, serial, size, time} from '../format.js';
import {card, empty, note} from '../parts.js';
import {outcome, stateName} from '../status.js';
import {meanUse} from '../usage.js';

/** The most periods in the chart of how many ran. */
const PERIODS = 300;

/** @type {(thing: Attempt | Container, span: {from: number, to: number}) => {from: number, to: number}} */
const life = ({started_at, finished_at}, span) =>
  ({from: started_at ? Date.parse(started_at) : span.from, to: finished_at ? Date.parse(finished_at) : span.to});

/** @type {(attempt: Attempt, span: {from: number, to: number}) => Bar} */
function attemptBar(attempt, span) {
  const {from, to} = life(attempt, span), text = `Attempt ${serial(attempt.id)}`, container = attempt.master_container_id;
  return {
    key: attempt.id, from, to, kind: 'master', text, open: container ? () => go(logAddress(container)) : undefined,
    tip: () => tipOf(text, [['State', stateName(attempt.state ?? 'RUNNING')], ['Node', attempt.host], ['Began', time(from)], ['Ran for', duration(to - from)]]),
  };
}

/** @type {(container: Container, span: {from: number, to: number}, handovers: Handover[]) => Bar & {outlived: boolean}} */
function containerBar(container, span, handovers) {
  const {from, to} = life(container, span), [kind, ending] = outcome(container.exit_status);
  const outlived = handovers.filter(({lost, next}) => from <= lost && to > next);
  return {
    key: container.id, from, to, outlived: outlived.length > 0, kind: outlived.length && kind !== 'failed' ? 'outlived' : kind,
    open: () => go(logAddress(container.id)),
    tip: () => tipOf(`Container ${serial(container.id)}`, [
      ['State', ending], ['Outlived', outlived.length > 0 && count(outlived.length, 'master')], ['Node', container.node],
      ['Size', container.resources && size(container.resources)],
      ['Peak memory', container.peak_memory_bytes ? memory(container.peak_memory_bytes / 2 ** 20) : null],
      ['Began', time(from)], ['Ran for', duration(to - from)],
    ]),
  };
}

/** @typedef {{attempt: number, lost: number, next: number}} Handover When a master was lost, and when the next began. */

/**
 * A container that is only being stopped also ends after its master. So one has outlived it only if it is
 * there for the next, or still runs while the next is awaited.
 * @type {(attempts: Attempt[], to: number) => Handover[]}
 */
const handoversOf = (attempts, to) => attempts.flatMap(({id, state, finished_at}, i) => {
  if (state !== 'FAILED' || !finished_at) return [];
  const next = attempts[i + 1]?.started_at;
  return [{attempt: serial(id), lost: Date.parse(finished_at), next: next ? Date.parse(next) : to}];
});

/** @param {string} id */
export function timelineCard(id) {
  const counts = areaChart('Containers running over time'), chart = timelineChart('Containers across attempts');

  return async (/** @type {App} */ {application}, /** @type {Detail} */ {attempts, containers, totals}) => {
    if (!containers.length) {
      return card('Timeline', null, empty('No containers', application.finished_at ? 'It ended before any was granted.' : 'They will be drawn here as they are granted.'));
    }
    const starts = [application.submitted_at, ...containers.map(c => c.started_at ?? c.finished_at)].flatMap(at => (at ? [Date.parse(at)] : []));
    const from = Math.min(...starts), to = Math.max(application.finished_at ? Date.parse(application.finished_at) : now(), ...starts);
    const step = SECOND * 2 ** Math.max(Math.ceil(Math.log2((to - from) / SECOND / PERIODS)), 0);
    const use = await meanUse({from, to, step}, 'container_seconds', {app: id});
    // Means over whole seconds would misstate a short life.
    const sampled = containers.length < totals.containers, counted = sampled || to - from > 5 * SECOND;
    const span = counted ? use.span : {from, to}, handovers = handoversOf(attempts, application.finished_at ? Infinity : to - 1);

    const bars = containers.filter(c => !c.master).map(c => containerBar(c, span, handovers));
    const survivors = bars.filter(bar => bar.outlived), others = bars.filter(bar => !bar.outlived);
    const masters = attempts.filter(a => a.started_at).map(a => attemptBar(a, span));
    /** @param {Bar[]} some */
    const many = some => count(some.length, 'container') + (sampled ? ' of the sample' : '');
    /** @type {Group[]} */
    const groups = [
      {name: 'Masters', bars: masters, lane: 20, room: 40},
      {name: 'Outlived a master', detail: many(survivors), bars: survivors, lane: 9, room: 140},
      {name: survivors.length ? 'Other tasks' : 'Tasks', detail: many(others), bars: others, lane: 9, room: 240},
    ].filter(group => group.bars.length);
    const marks = handovers.map(({attempt, lost}) => ({at: lost, text: `Master ${attempt} lost`}));
    const series = [...use.byQueue.values()].map(values => ({name: 'Running', kind: 'running soft', values}));
    return card('Timeline', timelineLegend(groups),
      counted && [h('h3', null, 'Containers running'), counts({span, step, series, measure: 'containers', height: 104})],
      chart({span, groups, marks}),
      sampled && note(`The bars are a sample: ${number(containers.length)} of ${count(totals.containers, 'container')}, `,
        'which favours masters, failures and those that outlived a master. The chart above them counts every one.'));
  };
}
