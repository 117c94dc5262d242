// @ts-check
// Things that begin and end, as bars in groups. Bars that do not overlap in time share a lane.

/** @import {Child} from '../dom.js' */
/** @import {Span} from './axes.js' */
/** @import {Drawing, Item} from './plot.js' */
import {h} from '../dom.js';
import {legend} from '../parts.js';
import {BOTTOM, LEFT, timeAxis} from './axes.js';
import {boxPath, CHARACTER, fit, plot} from './plot.js';

/** @typedef {{key: unknown, from: number, to: number, kind: string, text?: string, tip: () => Child, open?: () => void}} Bar */

/**
 * @typedef {object} Group
 * @property {string} name
 * @property {string} [detail]
 * @property {Bar[]} bars
 * @property {number} lane the height of a lane, if there are few
 * @property {number} room the most height that all its lanes may take
 */

/**
 * @typedef {object} Timeline
 * @property {Span} span
 * @property {Group[]} groups
 * @property {{at: number, text: string}[]} marks
 * @property {boolean} [dense] each group is one row, with its name in the margin
 */

const TITLE = 24, ROW = 13;

/** @type {[string, string][]} */
const KINDS = [
  ['queued', 'Waiting'], ['master', 'Master'], ['outlived', 'Outlived a master'], ['running', 'Running'], ['succeeded', 'Succeeded'],
  ['failed', 'Failed'], ['preempted', 'Preempted'], ['stopped', 'Stopped'],
];

/** Kinds that are drawn later stay visible where bars crowd. */
const ON_TOP = ['outlived', 'preempted', 'failed'];

/** @param {Bar[]} bars */
function pack(bars) {
  /** @type {number[]} */
  const ends = [];
  const placed = bars.toSorted((a, b) => a.from - b.from).map(bar => {
    const free = ends.findIndex(end => end <= bar.from), lane = free < 0 ? ends.length : free;
    ends[lane] = bar.to;
    return {bar, lane};
  });
  return {placed, lanes: ends.length};
}

/** @type {(timeline: Timeline, width: number) => Drawing} */
function draw({span, groups, marks, dense}, width) {
  const area = {left: LEFT, right: width - 1, top: 0, bottom: 0};
  const {x} = timeAxis(span, area);
  /** @type {(Item & Bar)[]} */
  const items = [];
  const titles = [];
  let y = marks.length ? 8 : 0;
  for (const group of groups) {
    if (dense) {
      titles.push(h('text', {x: LEFT - 6, y: y + ROW - 3, 'text-anchor': 'end'}, fit(group.name, LEFT - 2)));
    } else {
      titles.push(h('text.title', {x: LEFT, y: y + TITLE - 7}, group.name, h('tspan', {dx: 8}, group.detail)));
      y += TITLE;
    }
    const {placed, lanes} = pack(group.bars);
    const pitch = dense ? ROW / lanes : Math.min(group.lane, group.room / lanes), thick = pitch >= 3 ? pitch - (pitch >= 8 ? 2 : 1) : Math.max(pitch, 1);
    for (const {bar, lane} of placed) {
      items.push({...bar, x: Math.min(x(bar.from), area.right - 2), y: y + lane * pitch, w: Math.max(x(bar.to) - x(bar.from) - 1, 2), h: thick});
    }
    y += (dense ? ROW : Math.ceil(lanes * pitch)) + 2;
  }
  area.bottom = y + 8;
  const kinds = [...Map.groupBy(items, item => item.kind)].sort(([a], [b]) => ON_TOP.indexOf(a) - ON_TOP.indexOf(b));
  let free = 0;
  const shapes = [
    timeAxis(span, area).shapes,
    kinds.map(([kind, bars]) => h('path.bars', {key: kind, class: kind, d: boxPath(bars)})),
    items.map(bar => bar.text && bar.h >= 14 && bar.w > CHARACTER * bar.text.length + 12 && h('text.inside', {x: bar.x + 6, y: bar.y + bar.h / 2 + 4}, bar.text)),
    marks.map(({at, text}) => {
      const length = CHARACTER * text.length, start = Math.min(x(at) + 5, width - length), fits = start >= free;
      if (fits) free = start + length;
      return [h('line.mark', {x1: x(at), x2: x(at), y1: start < x(at) ? 14 : 0, y2: area.bottom}), fits && h('text.marked', {x: start, y: 10}, text)];
    }),
    titles,
  ];
  return {height: area.bottom + BOTTOM, shapes, items};
}

/** @param {string} label */
export const timelineChart = label => plot(label, draw);

/** Names the kinds that are there. @param {Group[]} groups */
export const timelineLegend = groups => legend(KINDS.filter(([kind]) => groups.some(group => group.bars.some(bar => bar.kind === kind))));
