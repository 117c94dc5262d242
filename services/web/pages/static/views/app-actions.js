// @ts-check

/** @import {App} from '../types.js' */
import {appAddress} from '../address.js';
import {post} from '../api.js';
import {actionButton, confirm} from '../confirm.js';
import {h} from '../dom.js';
import {appName, count, queueName} from '../format.js';
import {rights} from '../rights.js';
import {appQueue, stateName} from '../status.js';

/** @param {App} app */
const kill = ({application: {id, name}, live}) => confirm({
  title: 'Kill this application?', verb: 'Kill', doing: 'Killing…', danger: true,
  body: h('p', null, h('strong', null, appName(id, name)), ` will end, and so will its ${count(live?.running ?? 0, 'running container')}. This cannot be undone.`),
  async act() {
    const {final_status} = await post(`${appAddress(id)}/kill`);
    return final_status === 'KILLED' ? `${id} has been killed.` : `${id} had already ended (${stateName(final_status).toLowerCase()}), so nothing was killed.`;
  },
});

/** @type {(app: App, queues: string[]) => void} */
function move(app, queues) {
  const {id, name} = app.application;
  confirm({
    title: 'Move this application?', verb: 'Move', doing: 'Moving…',
    body: [
      h('p', null, h('strong', null, appName(id, name)), ` is in ${queueName(appQueue(app))}. Its containers go on running.`),
      h('label', null, 'To the queue', h('select', {name: 'queue'}, queues.map(queue => h('option', {value: queue}, queueName(queue))))),
    ],
    async act(form) {
      const queue = String(form.get('queue'));
      await post(`${appAddress(id)}/move`, {queue});
      return `${id} is now in ${queueName(queue)}.`;
    },
  });
}

/** The actions that this user can take. There are none once the application's end is decided. @param {App} app */
export function actions(app) {
  const queue = appQueue(app), others = rights.submit_queues.filter(other => other !== queue);
  const mayControl = rights.user === app.application.user || rights.admin_queues.includes(queue);
  return mayControl && app.live?.final_status === 'UNDEFINED' && [
    others.length > 0 && actionButton('move', 'Move…', () => move(app, others)),
    actionButton('kill', 'Kill…', () => kill(app), true),
  ];
}
