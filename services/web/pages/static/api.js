// @ts-check
// Requests to the JSON API.

import {SECOND} from './format.js';
import {token} from './session.js';

const PATIENCE = 20 * SECOND;

export class Refusal extends Error {
  /**
   * @param {number} status 0 if nothing answered
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the fault is the cluster's or the network's, and not the request's. */
  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

let skew = 0;

/** The time by the cluster's clock, which made the times that it is compared with. */
export const now = () => Date.now() + skew;

/** @type {(path: string, options: RequestInit, bearer?: string | null) => Promise<any>} */
async function request(path, options, bearer = token()) {
  const headers = {...options.headers, Authorization: `Bearer ${bearer}`};
  const sent = Date.now();
  const response = await fetch(`/api/v1${path}`, {...options, headers, cache: 'no-store', signal: AbortSignal.timeout(PATIENCE)}).catch(() => {
    throw new Refusal(0, 'the web service does not answer');
  });
  // The header has whole seconds, so it tells only of a difference that is larger.
  const stamped = Date.parse(response.headers.get('Date') ?? '');
  if (stamped + SECOND < sent + skew || stamped > now()) skew = stamped + SECOND / 2 - Date.now();
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (!body?.error) throw new Refusal(response.ok ? 0 : response.status, `the web service's reply cannot be read (status ${response.status})`);
  const {field, message} = body.error, standsAlone = !field || [404, 409].includes(response.status);
  throw new Refusal(response.status, standsAlone ? message : `${field}: ${message}`);
}

/** @type {(path: string, query?: Record<string, string | number | boolean>) => Promise<any>} Empty and false values are left out. */
export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== '' && value !== false);
  return request(given.length ? `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : path, {});
}

/** @type {(path: string, body?: object) => Promise<any>} */
export const post = (path, body = {}) => request(path, {method: 'POST', body: JSON.stringify(body), headers: {'Content-Type': 'application/json'}});

/** Resolves if the cluster takes a token that is not yet the session's. @param {string} offered */
export const tryToken = offered => request('/session', {}, offered);
