// @ts-check
// Amounts over time, stacked. Each value is the mean of its period, so they are drawn as steps.

/** @import {Span} from './axes.js' */
/** @import {Drawing} from './plot.js' */
import {h} from '../dom.js';
import {brief, memory, memoryUnit, number, sum} from '../format.js';
import {BOTTOM, LEFT, moment, timeAxis, valueAxis} from './axes.js';
import {plot, tipOf} from './plot.js';

/** @typedef {{name: string, kind: string, values: number[]}} Series Its kind is the class that colours it. */

/**
 * @typedef {object} Areas
 * @property {Span} span
 * @property {number} step the length of a period; the first begins with the span
 * @property {number} [begins] nothing was held before this, so the period that it falls in is drawn from then
 * @property {Series[]} series
 * @property {'vcores' | 'memory_mib' | 'containers'} measure
 * @property {number} height
 * @property {{name: string, values: number[]}} [limit]
 * @property {string} [blank] what to say if there is no series
 */

/** How many colours can be told apart. */
const COLOURS = 6;

/** The least width of the last period, in pixels. The first minutes of a cluster would not show in a week. */
const SLIVER = 4;

/**
 * Returns a function that colours the largest series, and sums the rest with any that has no name. A name keeps
 * its colour, and so its place in the stack, for as long as it is among the largest.
 * @returns {(named: Map<string, number[]>) => Series[]}
 */
export function palette() {
  /** @type {string[]} */
  let owners = Array(COLOURS).fill('');
  return named => {
    const ranked = [...named].map(([name, values]) => ({name, values, total: sum(values, v => v)})).sort((a, b) => b.total - a.total);
    const largest = ranked.map(s => s.name).filter(Boolean).slice(0, COLOURS), newcomers = largest.filter(name => !owners.includes(name));
    owners = owners.map(name => (largest.includes(name) ? name : newcomers.shift() ?? ''));
    const series = owners.flatMap((name, i) => (name ? [{name, kind: `series${i}`, values: named.get(name) ?? []}] : []));
    const rest = ranked.filter(s => !largest.includes(s.name));
    if (rest.length) series.push({name: 'Others', kind: 'stopped', values: rest[0].values.map((_, i) => sum(rest, s => s.values[i]))});
    return series;
  };
}

/** @type {(areas: Areas, width: number) => Drawing} */
function draw({span, step, begins = span.from, series, measure, height, limit, blank}, width) {
  const area = {left: LEFT, right: width - 1, top: limit ? 20 : 8, bottom: height - BOTTOM};
  const periods = (series[0] ?? limit)?.values.length ?? 0;
  const floors = [Array(periods).fill(0)];
  for (const s of series) floors.push(s.values.map((value, i) => floors[floors.length - 1][i] + value));
  const totals = floors[series.length], most = Math.max(0, ...totals, ...(limit?.values ?? []));
  const label = measure === 'memory_mib' ? memory : number;
  const scale = measure === 'memory_mib' ? {most, label, unit: memoryUnit(most).size} : {most, label: brief, whole: measure === 'containers'};
  const {x, shapes: times} = timeAxis(span, area);
  const {y, shapes: values} = valueAxis(scale, area);

  /** @type {(i: number, earliest?: number) => number} */
  const edge = (i, earliest = span.from) => Math.min(x(Math.max(span.from + i * step, earliest)), i < periods ? area.right - SLIVER : Infinity);
  /** @type {(levels: number[], earliest?: number) => string[]} */
  const steps = (levels, earliest) => levels.flatMap((level, i) => [i, i + 1].map(e => `${edge(e, earliest).toFixed(1)} ${y(level).toFixed(1)}`));
  const shapes = [
    times, values,
    series.map((s, i) => h('path.area', {key: s.name, class: s.kind, d: `M${[...steps(floors[i + 1], begins), ...steps(floors[i], begins).reverse()].join('L')}z`})),
    limit && periods > 0 && [
      h('path.limit', {d: `M${steps(limit.values).join('L')}`}),
      h('text', {x: area.right, y: y(most) - 6, 'text-anchor': 'end'}, `${limit.name} ${label(limit.values[periods - 1])}`),
    ],
    !series.length && h('text.blank', {x: (area.left + area.right) / 2, y: (area.top + area.bottom) / 2, 'text-anchor': 'middle'}, blank),
  ];
  const items = totals.map((total, i) => ({
    key: span.from + i * step, x: edge(i), y: area.top, w: edge(i + 1) - edge(i), h: area.bottom - area.top,
    tip: () => tipOf(moment(span, span.from + i * step), [
      ...series.map(s => /** @type {[any, string]} */ ([[h('i.swatch', {class: s.kind}), s.name], label(s.values[i])])).reverse(),
      ['Total', series.length !== 1 && label(total)],
    ]),
  }));
  return {height, shapes, items};
}

/** @param {string} label */
export const areaChart = label => plot(label, draw);
