// @ts-check

/** @import {Child} from '../dom.js' */
import {Refusal} from '../api.js';
import {needHistory} from '../health.js';
import {card, empty} from '../parts.js';

/**
 * Stands in for a card that history fills. History can be behind, or down, while the cluster works, and then the
 * rest of the page is still of use.
 * @param {string} title
 */
export const withoutHistory = title => (/** @type {unknown} */ error) => {
  if (!(error instanceof Refusal) || !error.passing) throw error;
  return card(title, null, empty('Not available now', error.message));
};

/** Loads such a card, unless history is known to be down. @type {(title: string, load: () => Promise<Child>) => Promise<Child>} */
export const historyCard = (title, load) => Promise.resolve().then(needHistory).then(load).catch(withoutHistory(title));
