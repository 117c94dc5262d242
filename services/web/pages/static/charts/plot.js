// @ts-check
// The frame of every chart. It draws at the width that it is given, and lets the pointer or the arrow keys pick an item.

/** @import {Child} from '../dom.js' */
import {build, h, patch} from '../dom.js';

/** @typedef {{x: number, y: number, w: number, h: number}} Box */
/** @typedef {Box & {key: unknown, tip: () => Child, open?: () => void}} Item */
/** @typedef {{height: number, shapes: Child, items: Item[]}} Drawing */

/** How far from an item the pointer may be, in pixels. */
const REACH = 6;

/** About how wide a character of a label is. */
export const CHARACTER = 6.5;

/** @type {(text: string, width: number) => string} It keeps the end, in which names differ. */
export function fit(text, width) {
  const most = Math.floor(width / CHARACTER);
  return text.length <= most ? text : `…${text.slice(1 - most)}`;
}

/** Many boxes as one path: thousands of elements would be slow. @param {Box[]} boxes */
export const boxPath = boxes => boxes.map(b => `M${b.x.toFixed(1)} ${b.y.toFixed(1)}h${b.w.toFixed(1)}v${b.h.toFixed(1)}h${(-b.w).toFixed(1)}z`).join('');

/** @type {(items: Item[], x: number, y: number, reach?: number) => Item | undefined} */
function nearest(items, x, y, reach = Infinity) {
  let best;
  for (const item of items) {
    const distance = Math.hypot(Math.max(item.x - x, 0, x - item.x - item.w), Math.max(item.y - y, 0, y - item.y - item.h));
    if (distance <= reach) [best, reach] = [item, distance];
  }
  return best;
}

/** @type {Record<string, (items: Item[], from: Item) => Item | undefined>} */
const MOVES = {
  ArrowLeft: (items, from) => items[items.indexOf(from) - 1],
  ArrowRight: (items, from) => items[items.indexOf(from) + 1],
  ArrowUp: (items, from) => nearest(items.filter(item => item.y < from.y), from.x + from.w / 2, from.y),
  ArrowDown: (items, from) => nearest(items.filter(item => item.y > from.y), from.x + from.w / 2, from.y + from.h),
  Home: items => items[0],
  End: items => items.at(-1),
};

/**
 * Makes a chart. Call the result with data to draw it, and put what that returns in the page.
 * @template Data
 * @param {string} label
 * @param {(data: Data, width: number) => Drawing} draw
 */
export function plot(label, draw) {
  /** @type {Data} */
  let data;
  /** @type {Item[]} */
  let items = [];
  /** @type {Item | undefined} */
  let picked;
  let width = 0;
  const picture = build(h('div')), cursor = build(h('div.cursor', {hidden: true})), tip = build(h('div.tip', {role: 'status'}));

  /** @param {Item | undefined} item */
  function pick(item) {
    picked = item;
    cursor.hidden = !item;
    frame.classList.toggle('opens', Boolean(item?.open));
    patch(tip, item?.tip());
    if (!item) return;
    Object.assign(cursor.style, {left: `${item.x}px`, top: `${item.y}px`, width: `${item.w}px`, height: `${item.h}px`});
    const {offsetWidth: w, offsetHeight: height} = tip, tall = item.h > 100;
    const left = !tall ? item.x + item.w / 2 - w / 2 : item.x > width / 2 ? item.x - w - 8 : item.x + item.w + 8;
    Object.assign(tip.style, {left: `${Math.max(Math.min(left, width - w), 0)}px`, top: `${tall ? item.y : item.y - height - 8}px`});
  }

  function redraw() {
    if (!width) return;
    const drawing = draw(data, width);
    items = drawing.items;
    patch(picture, h('svg', {width, height: drawing.height, 'aria-hidden': 'true'}, drawing.shapes));
    pick(picked && items.find(item => item.key === picked?.key));
  }

  /** @param {MouseEvent} event */
  function point(event) {
    const {left, top} = frame.getBoundingClientRect();
    pick(nearest(items, event.clientX - left, event.clientY - top, REACH));
  }

  const frame = build(h('div.plot', {
    tabindex: 0, role: 'application', 'aria-roledescription': 'chart', 'aria-label': `${label}. The arrow keys read it.`,
    onpointermove: point,
    onpointerleave: () => pick(undefined),
    onblur: () => pick(undefined),
    /** @param {MouseEvent} event */
    onclick(event) {
      point(event);
      picked?.open?.();
    },
    /** @param {KeyboardEvent} event */
    onkeydown(event) {
      if (event.key === 'Enter') picked?.open?.();
      if (event.key === 'Escape') pick(undefined);
      if (!Object.hasOwn(MOVES, event.key) || event.altKey || event.metaKey || !items.length) return;
      event.preventDefault();
      pick(picked || event.key === 'End' ? MOVES[event.key](items, picked ?? items[0]) ?? picked : items[0]);
      cursor.scrollIntoView({block: 'nearest'});
    },
  }, picture, cursor, tip));

  // To draw inside the observer would change the height that it watches, which browsers report as an error.
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (width === frame.clientWidth) return;
    width = frame.clientWidth;
    redraw();
  })).observe(frame);

  return (/** @type {Data} */ next) => {
    data = next;
    redraw();
    return frame;
  };
}

/** @type {(title: Child, rows: [Child, Child][]) => Child} Rows with no value are left out. */
export const tipOf = (title, rows) => [
  h('strong', null, title),
  rows.map(([name, value]) => value && h('div', null, h('span', null, name), h('span', null, value))),
];
