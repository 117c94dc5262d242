// @ts-check

/** @import {Child} from './dom.js' */
import {refresh} from './address.js';
import {Refusal} from './api.js';
import {build, h, patch} from './dom.js';
import {health} from './health.js';
import {notify} from './notice.js';

/**
 * @typedef {object} Action
 * @property {string} title
 * @property {Child} body
 * @property {string} verb
 * @property {string} doing takes the verb's place while the cluster has not answered
 * @property {boolean} [danger]
 * @property {(form: FormData) => Promise<string>} act returns what came of it
 */

/** A question is about the page that asked it, and must not stay over another. */
export const withdrawQuestion = () => document.querySelector('dialog')?.close();

/** A button that opens a dialog. Every action is the scheduler's to take. @type {(name: string, label: string, onclick: () => void, danger?: boolean) => Child} */
export function actionButton(name, label, onclick, danger) {
  // A hung one may yet answer, or be replaced while the request waits.
  const disabled = health.services.some(service => service.name === 'scheduler' && service.state === 'DOWN');
  return h('button', {key: name, type: 'button', name, onclick, class: danger && 'danger', disabled, title: disabled && 'This needs the scheduler, which is down.'}, label);
}

/**
 * Asks before an action, and says what came of it. If the cluster refuses it, the dialog stays, and says why.
 * @param {Action} action
 */
export function confirm({title, body, verb, doing, danger, act}) {
  const dialog = /** @type {HTMLDialogElement} */ (build(h('dialog', {'aria-label': title, onclose: () => dialog.remove()})));
  let busy = false;

  // Cancel comes before the verb, so that Enter, pressed twice, destroys nothing. A disabled button would lose the focus.
  const draw = (refusal = '') => patch(dialog, h('form', {onsubmit, 'aria-busy': String(busy)},
    h('h2', null, title),
    h('fieldset', {disabled: busy}, body),
    h('p.note', {role: 'status'}, busy && 'The request has been sent. Closing this dialog will not cancel it.'),
    h('p.refusal', {role: 'alert'}, refusal),
    h('div.actions', null,
      h('button', {type: 'button', onclick: () => dialog.close()}, busy ? 'Close' : 'Cancel'),
      h('button.primary', {type: 'submit', class: danger && 'danger', 'aria-disabled': String(busy)}, busy ? doing : verb))));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
    busy = true;
    draw();
    try {
      notify(await act(form));
      dialog.close();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const why = `${error.passing ? 'It may or may not have been done' : 'Refused'}: ${error.message}`;
      busy = false;
      if (dialog.open) draw(why);
      else notify(`${verb}: ${why}`, true);
    }
    refresh();
  }

  draw();
  document.body.append(dialog);
  dialog.showModal();
}
