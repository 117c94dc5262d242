// @ts-check
// A message about something that the user has just done. It stays until they dismiss it or leave the page.

import {h, patch} from './dom.js';

const region = /** @type {HTMLElement} */ (document.querySelector('.notice'));

export const dismissNotice = () => patch(region);

/** @type {(text: string, failed?: boolean) => void} */
export const notify = (text, failed = false) => patch(region,
  h('div', {class: failed && 'failed'}, h('p', null, text), h('button.plain', {type: 'button', onclick: dismissNotice}, 'Dismiss')));
