// @ts-check
// Every node as a cell in its rack's block, coloured by its load. The more there are, the smaller the cells.

/** @import {ClusterNode} from '../types.js' */
/** @import {Box, Drawing, Item} from './plot.js' */
import {h} from '../dom.js';
import {memory, naturally, number, percent, share} from '../format.js';
import {legend} from '../parts.js';
import {nodeState, stateName} from '../status.js';
import {boxPath, fit, plot, tipOf} from './plot.js';

/** @typedef {{nodes: ClusterNode[], matches: (node: ClusterNode) => boolean, open: (node: ClusterNode) => void}} NodeMap */

const LEVELS = 5, TITLE = 20, BETWEEN = 16;

/** Up to this many nodes, each has its name written on it. */
const NAMED = 64;

/** The share in use of the resource of which most is used. @param {ClusterNode} node */
const load = ({used, capacity}) => Math.max(
  share(used.vcores, capacity.vcores), share(used.memory_mib, capacity.memory_mib),
  ...Object.entries(used.others ?? {}).map(([name, n]) => share(n, capacity.others?.[name] ?? 0)));

/** @param {ClusterNode} node */
function kindOf(node) {
  if (node.state === 'RUNNING') return `load${Math.min(Math.ceil(LEVELS * load(node)), LEVELS)}`;
  return node.state === 'UNHEALTHY' || nodeState(node) === 'LOST' ? 'down' : 'drained';
}

/** @param {ClusterNode} node */
const describe = node => tipOf(node.name, [
  ['State', stateName(nodeState(node))],
  ['Rack', node.rack],
  ['Partition', node.partition],
  ['Containers', number(node.containers)],
  ['Vcores', `${number(node.used.vcores)} of ${number(node.capacity.vcores)}`],
  ['Memory', `${memory(node.used.memory_mib)} of ${memory(node.capacity.memory_mib)}`],
]);

/** @type {(nodes: number, largestRack: number, width: number) => {w: number, h: number, gap: number, columns: number}} */
function cellsFor(nodes, largestRack, width) {
  if (nodes <= NAMED) {
    const gap = 4, across = Math.max(Math.floor(width / 104), 1), columns = Math.ceil(largestRack / Math.ceil(largestRack / across));
    const racks = Math.floor(across / columns), block = (width + BETWEEN) / racks - BETWEEN;
    return {w: Math.min((block + gap) / columns - gap, 180), h: 44, gap, columns};
  }
  const [side, gap] = nodes <= 500 ? [20, 2] : nodes <= 2000 ? [12, 2] : [7, 1];
  const columns = Math.max(Math.ceil(Math.sqrt(2.5 * largestRack)), Math.ceil(72 / (side + gap)));
  return {w: side, h: side, gap, columns: Math.min(largestRack > 400 ? Infinity : columns, Math.floor(width / (side + gap)))};
}

/** A slash, or a cross, so that a state does not depend on colour. @type {(box: Box, cross: boolean) => string} */
const strike = ({x, y, w}, cross) => `M${x + 1.5} ${y + w - 1.5}l${w - 3} ${3 - w}${cross ? `M${x + 1.5} ${y + 1.5}l${w - 3} ${w - 3}` : ''}`;

/** @type {(map: NodeMap, width: number) => Drawing} */
function draw({nodes, matches, open}, width) {
  const racks = [...Map.groupBy(nodes, node => node.rack)].sort(([a], [b]) => naturally(a, b));
  const cell = cellsFor(nodes.length, Math.max(...racks.map(([, members]) => members.length)), width);
  const block = cell.columns * (cell.w + cell.gap) - cell.gap;
  const across = Math.floor((width + BETWEEN + 1) / (block + BETWEEN));
  const between = racks.length > across && across > 2 ? (width - across * block) / (across - 1) : BETWEEN;
  /** @type {(Item & {node: ClusterNode, kind: string})[]} */
  const items = [];
  const titles = [];
  let left = 0, top = 0, bottom = 0;
  for (const [rack, members] of racks) {
    if (left > 0 && left + block > width + 1) [left, top] = [0, bottom + BETWEEN / 2];
    titles.push(h('text', {x: left, y: top + TITLE - 6}, fit(rack, block + BETWEEN / 2)));
    members.sort((a, b) => naturally(a.name, b.name)).forEach((node, i) => {
      const x = Math.round(left) + (i % cell.columns) * (cell.w + cell.gap), y = top + TITLE + Math.floor(i / cell.columns) * (cell.h + cell.gap);
      const kind = kindOf(node) + (matches(node) ? '' : ' dim');
      items.push({key: node.name, x, y, w: cell.w, h: cell.h, node, kind, tip: () => describe(node), open: () => open(node)});
      bottom = Math.max(bottom, y + cell.h);
    });
    left += block + between;
  }
  const cells = nodes.length <= NAMED
    ? items.map(({x, y, w, node, kind}) => h('g.tile', {key: node.name, class: kind},
      h('rect', {x, y, width: w, height: cell.h, rx: 4}),
      h('text.name', {x: x + 9, y: y + 18}, fit(node.name, w - 18)),
      h('text', {x: x + 9, y: y + 34}, node.state === 'RUNNING' ? percent(load(node)) : stateName(nodeState(node)))))
    : [...Map.groupBy(items, item => item.kind)].map(([kind, boxes]) => h('g', {key: kind, class: kind},
      h('path.bars', {d: boxPath(boxes)}),
      !kind.startsWith('load') && h('path.strike', {d: boxes.map(box => strike(box, kind.startsWith('down'))).join('')})));
  return {height: bottom + 2, shapes: [titles, cells], items};
}

export const nodeMap = () => plot('Nodes by rack and load', draw);

export const nodeLegend = () => legend([
  ['load0', 'Idle'],
  ...Array.from({length: LEVELS}, (_, i) => /** @type {[string, string]} */ ([`load${i + 1}`, `≤ ${percent((i + 1) / LEVELS)}`])),
  ['drained', 'Draining or off'],
  ['down', 'Unhealthy or lost'],
]);
