// @ts-check

/** @import {App, Queue} from '../types.js' */
import {appAddress} from '../address.js';
import {get, post} from '../api.js';
import {confirm} from '../confirm.js';
import {build, h, patch} from '../dom.js';
import {appName, count, queueName} from '../format.js';
import {appQueue} from '../status.js';

/** @param {App} app */
const kill = ({application: {id, name}, totals}) => confirm({
  title: 'Kill this application?', verb: 'Kill', danger: true,
  body: h('p', null, h('strong', null, appName(id, name)), ` will end, and so will its ${count(totals.running, 'running container')}. This cannot be undone.`),
  act: () => post(`${appAddress(id)}/kill`),
});

/** @param {App} app */
async function move(app) {
  const {id, name} = app.application, from = appQueue(app);
  const select = build(h('select', {name: 'queue', required: true}));
  confirm({
    title: 'Move this application?', verb: 'Move',
    body: [h('p', null, h('strong', null, appName(id, name)), ` is in ${queueName(from)}. Its containers go on running.`), h('label', null, 'To the queue', select)],
    act: form => post(`${appAddress(id)}/move`, {queue: form.get('queue')}),
  });
  /** @type {{queues: Queue[]} | null} */
  const reply = await get('/queues').catch(() => null);
  const others = reply?.queues.filter(q => q.leaf && !q.draining && q.name !== from) ?? [];
  patch(select, others.map(q => h('option', {value: q.name}, queueName(q.name))),
    !others.length && h('option', {value: ''}, reply ? 'There is no other queue' : 'The queues cannot be read'));
}

/** @param {App} app */
export const actions = app => [
  h('button', {type: 'button', name: 'move', onclick: () => move(app)}, 'Move…'),
  h('button.danger', {type: 'button', name: 'kill', onclick: () => kill(app)}, 'Kill…'),
];
