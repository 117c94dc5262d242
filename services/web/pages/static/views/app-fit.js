// @ts-check
// How well an application's containers fitted what it asked for: their places, and their memory.

/** @import {Totals} from '../types.js' */
import {histogram} from '../charts/histogram.js';
import {h} from '../dom.js';
import {count, memory, number, percent, share, sum} from '../format.js';
import {card, empty, meter, note} from '../parts.js';

/** @type {(rows: [string, number, string][]) => import('../dom.js').Child} Each is a name, a fraction and its figure. */
const meters = rows => h('div.meters', null, rows.map(([name, fraction, text]) => [h('span', null, name), meter(fraction), h('span.number', null, text)]));

/** @param {Totals} totals */
export function localityCard({node_local, rack_local, off_rack}) {
  const all = node_local + rack_local + off_rack;
  if (!all) return card('Locality', null, empty('No place was asked for', 'None of its containers named a host or a rack.'));
  /** @type {(name: string, n: number) => [string, number, string]} */
  const row = (name, n) => [name, n / all, `${number(n)} · ${percent(n / all)}`];
  return card('Locality', null,
    meters([row('On a named host', node_local), row('In its rack', rack_local), row('Elsewhere', off_rack)]),
    note(`Of ${count(all, 'container')} whose ask named a place.`));
}

export function memoryCard() {
  const chart = histogram('Containers by the share of their memory that they used');
  return (/** @type {Totals} */ {asked_memory_mib: asked, peak_memory_mib: peak, memory_tenths}) => {
    const measured = sum(memory_tenths, n => n), title = 'Memory asked and used';
    if (!measured) return card(title, null, empty('Nothing measured', 'A task’s peak is known once it has ended.'));
    const most = Math.max(asked, peak);
    return card(title, null,
      meters([['Asked', share(asked, most), memory(asked / measured)], ['Used at peak', share(peak, most), memory(peak / measured)]]),
      chart(memory_tenths),
      note(`The means of ${count(measured, 'ended task')}, and how many peaked at each share of what they asked.`));
  };
}
