// @ts-check
// Scales, with ticks at round values.

import {h} from '../dom.js';
import {clock, date, DAY, duration, HOUR, MINUTE, SECOND, time} from '../format.js';
import {CHARACTER} from './plot.js';

/** The room for the labels of a value axis. Charts that are stacked share it, so that their times line up. */
export const LEFT = 56;
export const BOTTOM = 22;

/** @typedef {{from: number, to: number, elapsed?: boolean}} Span Elapsed times count from a start, and are not dates. */

const STEPS = [
  100, 200, 500, ...[1, 2, 5, 10, 15, 30].flatMap(n => [n * SECOND, n * MINUTE]),
  ...[1, 2, 3, 6, 12].map(n => n * HOUR), ...[1, 2, 7].map(n => n * DAY),
].sort((a, b) => a - b);

/** The least of 1, 2, 5, 10 and so on that is no less than n. @param {number} n */
function round(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 5].find(factor => factor * power >= n) ?? 10);
}

/** @type {(span: Span, at: number) => string} */
export const moment = (span, at) => (span.elapsed ? duration(at) : time(at));

/** @type {(at: number, step: number) => string} */
function wallLabel(at, step) {
  if (step < SECOND) return `${clock(at)}.${(at % SECOND) / 100}`;
  if (step < MINUTE) return clock(at);
  return step >= DAY || clock(at) === '00:00:00' ? date(at) : clock(at).slice(0, 5);
}

/**
 * @param {Span} span
 * @param {{left: number, right: number, top: number, bottom: number}} area
 */
export function timeAxis({from, to, elapsed}, {left, right, top, bottom}) {
  const length = Math.max(to - from, 1);
  /** @param {number} at */
  const x = at => left + (right - left) * Math.min(Math.max((at - from) / length, 0), 1);
  const least = length / Math.max((right - left) / 76, 1);
  const step = STEPS.find(s => s >= least) ?? DAY * round(least / DAY);
  const zone = elapsed ? 0 : new Date(to).getTimezoneOffset() * MINUTE;
  /** @type {import('../dom.js').Children} */
  const ticks = [];
  for (let at = Math.ceil((from - zone) / step) * step + zone; at <= to; at += step) {
    const label = elapsed ? duration(at) : wallLabel(at, step), fits = x(at) + (CHARACTER * label.length) / 2 <= right;
    ticks.push(
      h('line.grid', {x1: x(at), x2: x(at), y1: top, y2: bottom + 4}),
      fits && h('text', {x: x(at), y: bottom + 17, 'text-anchor': 'middle'}, label));
  }
  return {x, shapes: h('g', null, ticks, h('line.axis', {x1: left, x2: right, y1: bottom, y2: bottom}))};
}

/**
 * An axis from 0 to at least `most`, with ticks at round numbers of `unit`.
 * @param {{most: number, unit?: number, whole?: boolean, label: (value: number) => string}} scale
 * @param {{left: number, right: number, top: number, bottom: number}} area
 */
export function valueAxis({most, unit = 1, whole, label}, {left, right, top, bottom}) {
  const step = unit * Math.max(round((most || unit) / unit / Math.max((bottom - top) / 32, 3)), whole ? 1 : 0);
  const end = Math.max(most, step);
  /** @param {number} value */
  const y = value => bottom - ((bottom - top) * value) / end;
  const ticks = Array.from({length: Math.floor(end / step + 1e-9) + 1}, (_, i) => [
    h('line.grid', {x1: left, x2: right, y1: y(i * step), y2: y(i * step)}),
    h('text', {x: left - 8, y: y(i * step) + 4, 'text-anchor': 'end'}, i ? label(i * step) : '0'),
  ]);
  return {y, shapes: h('g', null, ticks)};
}
