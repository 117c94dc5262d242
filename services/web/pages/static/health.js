// @ts-check
// Whether the cluster answers, and which of its services do not work. This is polled apart from the page, whose
// own requests can take long on a cluster that is well.

import {get, Refusal} from './api.js';
import {SECOND} from './format.js';
import {poll} from './poll.js';
import {token} from './session.js';

/** @typedef {{name: string, state: 'UP' | 'DOWN' | 'HUNG' | 'UNKNOWN', effect: string}} Service */

/** A cluster that has not answered for this long is called silent. To find a hung service takes it 1.5 s. */
const PATIENCE = 3 * SECOND;

/** @type {{silent: boolean, services: Service[]}} */
export const health = {silent: false, services: []};

/** @param {Service} service */
export const works = service => service.state !== 'DOWN' && service.state !== 'HUNG';

export const brokenServices = () => health.services.filter(service => !works(service));

/** @param {string} name */
export const isBroken = name => brokenServices().some(service => service.name === name);

/** Spares a view the long wait for history to time out. */
export function needHistory() {
  if (isBroken('historywriter')) throw new Refusal(503, 'history cannot be read, since historywriter is not working');
}

/**
 * Keeps `health` up to date. Call the result to check at once.
 * @param {(servicesChanged: boolean) => void} changed
 */
export function watchHealth(changed) {
  /** @type {(silent: boolean, services: Service[]) => void} */
  const set = (silent, services) => {
    const before = JSON.stringify(brokenServices());
    Object.assign(health, {silent, services});
    changed(before !== JSON.stringify(brokenServices()));
  };
  /** @type {(current: () => boolean) => Promise<Service[]>} */
  const ask = current => {
    const timer = setTimeout(() => current() && set(true, health.services), PATIENCE);
    return get('/health').then(reply => reply.services).finally(() => clearTimeout(timer));
  };
  return poll(async current => {
    if (!token()) return set(false, []);
    try {
      let services = await ask(current);
      // A busy leader can miss one check, and the pages would drop their charts and buttons for it.
      if (services.some(service => !works(service) && !isBroken(service.name))) services = await ask(current);
      if (current()) set(false, services);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (current()) set(error.passing, []);
    }
  }, {steady: true});
}
