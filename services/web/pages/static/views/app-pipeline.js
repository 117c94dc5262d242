// @ts-check
// The applications that wait for each other, as a graph that runs from left to right.

/** @import {Child} from '../dom.js' */
/** @import {Pipeline, Stage} from '../types.js' */
import {appAddress} from '../address.js';
import {h} from '../dom.js';
import {appName, number, serial, time} from '../format.js';
import {badge, card, note} from '../parts.js';
import {stateBadge} from '../status.js';
import {taskBar} from './app-tasks.js';

// In pixels. A lane carries a stage's arrows past a column, so that none goes behind another stage.
const WIDTH = 232, HEIGHT = 96, LANE = 4, ACROSS = 64, DOWN = 14;

/** @type {Record<string, string>} */
const KINDS = {SUCCEEDED: 'After it succeeds', EACH: 'Task by task', ENDED: 'After it ends'};

/** @typedef {{id: string, stage?: Stage, column: number, top: number, height: number, from: Slot[]}} Slot A stage, or one of its lanes. */

/** @param {Slot} slot */
const middle = slot => slot.top + slot.height / 2;

/** @param {Slot} slot */
const left = slot => slot.column * (WIDTH + ACROSS);

/**
 * Puts each stage to the right of all that it waits for, and a rerun no further left than what it reruns.
 * @param {Stage[]} stages
 */
function layOut(stages) {
  const byID = new Map(stages.map(stage => [stage.id, stage]));
  /** @type {Map<string, Slot>} */
  const slots = new Map();
  /** @type {(source: Slot, column: number) => Slot} Where a stage's arrows are at a column. */
  function lane(source, column) {
    if (column === source.column) return source;
    const key = `${source.id} ${column}`;
    const slot = slots.get(key) ?? {id: source.id, column, top: 0, height: LANE, from: [lane(source, column - 1)]};
    slots.set(key, slot);
    return slot;
  }
  /** @type {(id?: string) => Slot[]} Empty for a stage that is not shown. */
  function place(id = '') {
    const stage = byID.get(id), placed = slots.get(id);
    if (!stage || placed) return placed ? [placed] : [];
    const sources = stage.dependencies.flatMap(d => place(d.application_id));
    const column = Math.max(0, ...sources.map(s => s.column + 1), ...place(stage.rerun_of).map(s => s.column));
    const slot = {id, stage, column, top: 0, height: HEIGHT, from: sources.map(source => lane(source, column - 1))};
    slots.set(id, slot);
    return [slot];
  }
  for (const {id} of stages) place(id);

  /** Each slot is as near as it can be to the level of what leads to it. @param {Slot} slot */
  const level = slot => (slot.from.length ? slot.from.reduce((total, s) => total + middle(s), 0) / slot.from.length : 0);
  const all = [...slots.values()], columns = Map.groupBy(all, slot => slot.column);
  for (let column = 0; column < columns.size; column++) {
    let free = 0;
    for (const slot of (columns.get(column) ?? []).sort((a, b) => level(a) - level(b) || b.height - a.height)) {
      slot.top = Math.max(free, level(slot) - slot.height / 2);
      free = slot.top + slot.height + DOWN;
    }
  }
  return all;
}

/** The path from a stage, along its lanes, to a slot. @type {(from: Slot, to: Slot) => string} */
function route(from, to) {
  const x = left(from) + WIDTH, bend = x + ACROSS / 2;
  const start = from.stage ? `M${x} ${middle(from)}` : `${route(from.from[0], from)}H${x}`;
  return `${start}C${bend} ${middle(from)} ${bend - 8} ${middle(to)} ${left(to) - 8} ${middle(to)}`;
}

/** @param {Slot} slot */
const arrows = slot => slot.stage && slot.from.length > 0 && [
  slot.from.map(from => h('path.arrow', {d: route(from, slot), class: slot.stage?.dependencies.find(d => d.application_id === from.id)?.kind.toLowerCase()})),
  h('path.head', {d: `M${left(slot) - 1} ${middle(slot)}l-8 -4.5v9z`}),
];

/** @param {Stage} stage */
function progress({tasks}) {
  if (!tasks) return false;
  const others = Object.entries({failed: tasks.failed, skipped: tasks.skipped}).filter(([, n]) => n > 0);
  const text = [`${number(tasks.succeeded)} of ${number(tasks.total)} done`, ...others.map(([name, n]) => `${number(n)} ${name}`)].join(', ');
  return [taskBar(tasks), h('div', {title: text}, text)];
}

/** @type {(stage: Stage, nameOf: (id: string) => string) => Child} */
function remark({waits_for, begin_at, rerun_of}, nameOf) {
  const awaited = [...waits_for.map(nameOf), ...begin_at ? [time(Date.parse(begin_at))] : []].join(', ');
  const text = [awaited && `Waits for ${awaited}`, rerun_of && `Reruns #${serial(rerun_of)}`].filter(Boolean).join(' · ');
  return text && h('div', {class: awaited ? 'awaits' : 'muted', title: text}, text);
}

/** @param {Stage} stage */
const stageBadge = ({state, final_status = 'UNDEFINED'}) =>
  (state ? stateBadge(final_status === 'UNDEFINED' ? state : final_status) : badge('quiet', 'No longer kept'));

/** @type {WeakSet<Element>} */
const revealed = new WeakSet();

/** Scrolls a wide graph to this page's stage, once. */
function revealCurrent() {
  const graph = document.querySelector('.pipeline'), current = graph?.querySelector('[aria-current]');
  if (!graph || !(current instanceof HTMLElement) || revealed.has(graph)) return;
  revealed.add(graph);
  graph.scrollLeft = current.offsetLeft - (graph.clientWidth - WIDTH) / 2;
}

/** @type {(id: string, pipeline: Pipeline) => Child} */
export function pipelineCard(id, {stages, more}) {
  if (stages.length < 2) return false;
  requestAnimationFrame(revealCurrent);
  const slots = layOut(stages), names = new Map(stages.map(stage => [stage.id, appName(stage.id, stage.name)]));
  const width = Math.max(...slots.map(left)) + WIDTH, height = Math.max(...slots.map(slot => slot.top + slot.height));
  const kinds = Object.keys(KINDS).filter(kind => stages.some(stage => stage.dependencies.some(d => d.kind === kind)));
  /** @type {(slot: Slot) => Child} */
  const box = slot => slot.stage && h('a.stage', {
    key: slot.id, href: appAddress(slot.id), 'aria-current': slot.id === id && 'page',
    style: {left: `${left(slot)}px`, top: `${slot.top}px`, width: `${WIDTH}px`, height: `${HEIGHT}px`},
  }, h('header', null, h('strong', {title: names.get(slot.id)}, names.get(slot.id)), h('span.muted', null, `#${serial(slot.id)}`), stageBadge(slot.stage)),
  progress(slot.stage), remark(slot.stage, other => names.get(other) ?? `#${serial(other)}`));
  return card(kinds.length ? 'Pipeline' : 'Reruns',
    h('ul.legend', null, kinds.map(kind => h('li', null, h('svg', {width: 28, height: 8}, h('path.arrow', {d: 'M0 4h22', class: kind.toLowerCase()})), KINDS[kind]))),
    h('div.pipeline', null, h('div', {style: {width: `${width}px`, height: `${height}px`}},
      h('svg', {width, height, 'aria-hidden': 'true'}, slots.map(arrows)), slots.toSorted((a, b) => a.column - b.column || a.top - b.top).map(box))),
    more && note(`These are the ${stages.length} stages nearest to this one. Open another to see those near it.`));
}
