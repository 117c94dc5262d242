// @ts-check

import {h} from '../dom.js';
import {note} from '../parts.js';

/** @param {string} refusal why the last token was refused, if one was */
export const signIn = refusal => h('section.card.signin', null,
  h('h1', null, 'Sign in'),
  refusal && h('p.refusal', {role: 'alert'}, `Your sign-in was refused: ${refusal}`),
  h('p', null, 'Run this command, and open the link that it prints.'),
  h('pre', null, 'weft ui'),
  note('You will have the same rights as on the command line', location.pathname !== '/' && ', and go on to the page that you asked for', '.'));
