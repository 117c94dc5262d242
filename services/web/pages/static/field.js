// @ts-check

import {go, param, withParams} from './address.js';
import {build, h} from './dom.js';

/** How long typing must pause before it is acted on, in milliseconds. */
const PAUSE = 200;

/**
 * A text field that is tied to a parameter of the address. Call the result to draw it.
 * @param {string} name
 * @param {string} label
 * @param {'text' | 'search'} type the key / goes to a page's search field
 */
export function field(name, label, type = 'text') {
  let timer = 0, known = '';
  const input = /** @type {HTMLInputElement} */ (build(h('input', {
    type, name, placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false',
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => {
        known = input.value.trim();
        if (input.isConnected) go(withParams({[name]: known, page: ''}), {replace: true});
      }, PAUSE);
    },
  })));
  return () => {
    if (param(name) !== known) input.value = known = param(name); // only a link or Back may overwrite what was typed
    return input;
  };
}
