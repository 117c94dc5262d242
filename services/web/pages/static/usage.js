// @ts-check
// Use over time, from history's sums.

/** @import {Usage} from './types.js' */
import {get} from './api.js';
import {SECOND} from './format.js';

/**
 * Returns the mean of one sum in each period, by queue. The periods begin at multiples of `step`, so that they
 * stay the same from one update to the next. The cluster's first period is short: it starts at `begins`, with the first use.
 * @param {{from: number, to: number, step: number}} range
 * @param {'vcore_seconds' | 'memory_mib_seconds' | 'container_seconds'} measure
 * @param {Record<string, string>} filter
 */
export async function meanUse({from, to, step}, measure, filter) {
  const first = Math.floor(from / step) * step, periods = Math.max(Math.ceil((to - first) / step), 1);
  /** @type {{usage: Usage[]}} */
  const {usage} = await get('/usage', {...filter, from: new Date(first).toISOString(), to: new Date(first + periods * step).toISOString(), step_ms: step});
  /** @type {Map<string, number[]>} */
  const byQueue = new Map();
  for (const row of usage) {
    const began = Date.parse(row.from), seconds = (Date.parse(row.to) - began) / SECOND;
    const values = byQueue.get(row.queue) ?? Array(periods).fill(0);
    if (seconds > 0) values[Math.floor((began - first) / step)] = row[measure] / seconds;
    byQueue.set(row.queue, values);
  }
  return {span: {from: first, to}, step, periods, byQueue, begins: usage.length ? Date.parse(usage[0].from) : first};
}
