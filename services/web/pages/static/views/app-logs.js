// @ts-check
// The output of an application, or of the container that the address names, as it is written.

/** @import {Task} from '../types.js' */
import {appOf, param, visits, withParams} from '../address.js';
import {get, Refusal} from '../api.js';
import {build, h, patch} from '../dom.js';
import {number, serial} from '../format.js';
import {Lines, MAX_LINES} from '../lines.js';
import {card, code, note} from '../parts.js';

/** @param {string} id */
function reader(id) {
  const box = build(h('div.log', {tabindex: 0, role: 'log', 'aria-live': 'off', 'aria-label': 'Output'}));
  let lines = new Lines(), cursor = '', following = true, top = 0;
  const follow = () => {
    if (!following) return;
    box.scrollTop = box.scrollHeight;
    top = box.scrollTop;
  };
  // Only a scroll upward stops it, since new lines and a narrower window also leave the end behind.
  box.onscroll = () => {
    following = box.scrollHeight - box.scrollTop - box.clientHeight < 8 || (following && box.scrollTop >= top);
    top = box.scrollTop;
  };
  new ResizeObserver(follow).observe(box);

  async function read() {
    // To read on would take away the lines that someone has scrolled back to.
    if (!following && lines.kept.length === MAX_LINES) return;
    const from = cursor, path = `/logs/${encodeURIComponent(id)}`;
    let page = await get(path, {cursor});
    // Only the end is shown, so a long way to it is not read.
    const skip = page.more && following;
    if (skip) page = await get(path, {cursor: 'tail'});
    if (from !== cursor) return; // a later update has read the same page
    if (skip) lines = new Lines(true);
    for (const chunk of page.chunks) lines.add(chunk);
    cursor = page.cursor;
    if (!page.chunks.length) return;
    patch(box, lines.kept.map(line => h('div', {key: line.key, class: line.kind},
      h('a', {href: withParams({container: line.container}), tabindex: -1, title: line.container}, serial(line.container)), h('span', null, line.text))));
    follow();
  }

  const draw = () => (lines.total === 0 ? note('Nothing has been written, or it is no longer kept.') : [
    box,
    (lines.midway || lines.total > MAX_LINES) && note(
      `The last ${number(lines.kept.length)} ${lines.midway ? '' : `of ${number(lines.total)} `}lines. `,
      !following && 'It goes on when you scroll to the end. ', code(`weft logs ${id}`), ' prints them all.'),
  ]);
  return {id, read, draw};
}

/** @param {string} app */
export function logsCard(app) {
  let log = reader(app);
  const anchor = build(h('div.anchor', {tabindex: -1}));
  /** @type {string} The container that the page was last scrolled to, and at which visit. */
  let shown = '';
  /** The result draws the card. It is given the tasks that the page shows, if any, so as to name the one whose output this is. */
  return async () => {
    const id = appOf(param('container')) === app ? param('container') : app, wanted = `${id} ${visits}`;
    if (id !== log.id) log = reader(id);
    const mine = log;
    const refusal = await mine.read().catch(error => {
      if (!(error instanceof Refusal) || error.passing || error.status === 401) throw error;
      return error.message; // the rest of the page may still be seen
    });
    if (wanted !== shown && id !== app) reveal(anchor);
    shown = wanted;
    return (/** @type {Task[]} */ tasks) => {
      const task = tasks.find(({containers}) => containers.some(container => container.id === id));
      const chosen = [task && h('strong', null, `Task ${task.index}`), h('span.id', null, id), h('a', {href: withParams({container: ''})}, 'Show all containers')];
      return card('Output', id === app ? !refusal && note('Each line has its container’s number.') : chosen, anchor, refusal ? note(refusal) : mine.draw());
    };
  };
}

/** Goes to an element as soon as it is in the page, and the charts above it have their heights. @param {HTMLElement} element */
function reveal(element, frames = 300) {
  if (!element.isConnected) return void (frames && requestAnimationFrame(() => reveal(element, frames - 1)));
  setTimeout(() => {
    element.focus({preventScroll: true});
    element.scrollIntoView();
  }, 50);
}
