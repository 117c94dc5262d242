// @ts-check

import {SECOND} from './format.js';

const PERIOD = 2 * SECOND, LONGEST = 10 * SECOND;

/**
 * Calls `step` now and then again and again, but not while the tab is hidden. A slow step is followed by a longer
 * rest, so that open tabs cannot keep a large cluster busy.
 * @param {(current: () => boolean) => Promise<void>} step `current` turns false once a later step has begun
 * @param {{steady?: boolean}} options steady is for a step that costs the cluster little, however long it takes
 */
export function poll(step, {steady = false} = {}) {
  let turn = 0, timer = 0;
  const stop = () => {
    turn++;
    clearTimeout(timer);
  };
  const run = async () => {
    stop();
    const mine = turn, began = performance.now();
    try {
      await step(() => mine === turn);
    } finally {
      const rest = steady ? PERIOD : Math.min(Math.max(PERIOD, 4 * (performance.now() - began)), LONGEST);
      if (mine === turn) timer = setTimeout(() => document.hidden || run(), rest);
    }
  };
  document.addEventListener('visibilitychange', () => document.hidden || run());
  return run;
}
