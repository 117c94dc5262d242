// @ts-check

import {Refusal} from '../api.js';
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
