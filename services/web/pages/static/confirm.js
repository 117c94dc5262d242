// @ts-check

/** @import {Child} from './dom.js' */
import {refresh} from './address.js';
import {Refusal} from './api.js';
import {build, h, patch} from './dom.js';

/** A question is about the page that asked it, and must not stay over another. */
export const withdrawQuestion = () => document.querySelector('dialog')?.close();

/**
 * Asks before an action. If the cluster refuses it, the dialog stays, and says why.
 * @param {{title: string, body: Child, verb: string, danger?: boolean, act: (form: FormData) => Promise<unknown>}} action
 */
export function confirm({title, body, verb, danger, act}) {
  const refusal = build(h('p.refusal', {role: 'alert'}));
  let busy = false;
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    patch(refusal);
    try {
      await act(new FormData(/** @type {HTMLFormElement} */ (event.target)));
      dialog.close();
      refresh();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      patch(refusal, error.passing ? 'It may or may not have been done: ' : 'Refused: ', error.message);
    } finally {
      busy = false;
    }
  }
  // Cancel comes before the verb, so that Enter, pressed twice, destroys nothing.
  const dialog = /** @type {HTMLDialogElement} */ (build(h('dialog', {'aria-label': title, onclose: () => dialog.remove()},
    h('form', {onsubmit}, h('h2', null, title), body, refusal,
      h('div.actions', null,
        h('button', {type: 'button', onclick: () => dialog.close()}, 'Cancel'),
        h('button.primary', {type: 'submit', class: danger && 'danger'}, verb))))));
  document.body.append(dialog);
  dialog.showModal();
}
