// @ts-check
// Counts of containers, by the share of their memory that they used.

/** @import {Drawing} from './plot.js' */
import {h} from '../dom.js';
import {brief, number, percent} from '../format.js';
import {BOTTOM, valueAxis} from './axes.js';
import {boxPath, plot, tipOf} from './plot.js';

const HEIGHT = 124;

/** @type {(counts: number[], width: number) => Drawing} */
function draw(counts, width) {
  const area = {left: 48, right: width - 16, top: 8, bottom: HEIGHT - BOTTOM};
  const {y, shapes} = valueAxis({most: Math.max(...counts), whole: true, label: brief}, area);
  const w = (area.right - area.left) / counts.length;
  const items = counts.map((n, i) => ({
    key: i, x: area.left + i * w, y: area.top, w, h: area.bottom - area.top,
    tip: () => tipOf(`${percent(i / counts.length)} to ${percent((i + 1) / counts.length)}`, [['Containers', number(n)]]),
  }));
  const columns = counts.map((n, i) => {
    const height = n && Math.max(area.bottom - y(n), 1);
    return {x: items[i].x + 1, y: area.bottom - height, w: w - 2, h: height};
  });
  const ticks = [0, 0.2, 0.4, 0.6, 0.8, 1].map(f =>
    h('text', {x: area.left + f * (area.right - area.left), y: area.bottom + 17, 'text-anchor': 'middle'}, percent(f)));
  return {height: HEIGHT, shapes: [shapes, h('path.bars.running', {d: boxPath(columns)}), ticks], items};
}

/** @param {string} label */
export const histogram = label => plot(label, draw);
