// @ts-check

import {h} from '../dom.js';
import {note} from '../parts.js';

/**
 * @param {string} refused why a link was refused, if one was
 * @param {string} ended why the cluster ended the last session, if it did
 */
export const signIn = (refused, ended) => h('section.card.signin', null,
  h('h1', null, 'Sign in'),
  (refused || ended) && h('p.refusal', {role: 'alert'}, refused ? `That sign-in link was refused: ${refused}.` : `You have been signed out: ${ended}.`),
  h('p', null, 'Run this command, and open the link that it prints.'),
  h('pre', null, 'weft ui'),
  note('You will have the same rights as on the command line', location.pathname !== '/' && ', and go on to the page that you asked for', '.'));
