// @ts-check
// Which resource a page's bars and charts are about.

import {choice, go, withParams} from '../address.js';
import {segments} from '../parts.js';

const RESOURCES = {vcores: 'Vcores', memory: 'Memory'};

/** @returns {import('../types.js').Resource} */
export const chosenResource = () => (choice('resource', RESOURCES) === 'memory' ? 'memory_mib' : 'vcores');

export const resourceSwitch = () => segments('Resource', RESOURCES, choice('resource', RESOURCES), resource => go(withParams({resource})));
