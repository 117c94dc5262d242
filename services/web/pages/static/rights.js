// @ts-check
// Who is signed in, and what they may do. The pages offer only that; it is the cluster that enforces it.

import {get} from './api.js';

/** @typedef {{user: string, admin: boolean, admin_queues: string[], submit_queues: string[]}} Rights */

/** @type {Rights} */
export const NOBODY = {user: '', admin: false, admin_queues: [], submit_queues: []};

export let rights = NOBODY;

/** @returns {Promise<Rights>} */
export const readRights = () => get('/session');

/** @param {Rights} read */
export function setRights(read) {
  rights = read;
}
