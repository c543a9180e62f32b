// Live changes: those in force, and those that a restart has lost. The process cannot know the
// second kind, so the browser remembers what it last saw at this address.

import {poolOf, processOf, settingOf} from './api.js';
import {bounded, button, h, notice, show} from './dom.js';
import {assignments, clock} from './format.js';

/**
 * @typedef {import('./api.js').Status} Status @typedef {import('./api.js').Pool} Pool
 * @typedef {import('./api.js').Values} Values
 * @typedef {{process: string, seen: number, live: [string, Values][], lost: [string, Values][],
 *   lostSeen: number}} Memory
 */

const WATCHED_MS = 5000;

const keyOf = (/** @type {Status} */ status) => `live changes of ${status.application}`;
const hasValues = (/** @type {[string, Values]} */ [, values]) => Object.keys(values).length > 0;

/** @param {Status} status @returns {Memory} */
const recall = (status) => JSON.parse(localStorage.getItem(keyOf(status)) ?? 'null') ??
  {process: '', seen: 0, live: [], lost: [], lostSeen: 0};

/** @param {Status} status @param {Memory} memory */
const store = (status, memory) => localStorage.setItem(keyOf(status), JSON.stringify(memory));

/** @param {Status} status */
export function recordLiveChanges(status) {
  if (status.stopping) return;  // Its pools are closing, and take their changes with them.
  const before = recall(status);
  const lost = new Map(before.lost);
  let {lostSeen} = before;
  if (before.process !== processOf(status) && before.live.length > 0) {
    lostSeen = before.seen;
    for (const [name, values] of before.live) lost.set(name, {...lost.get(name), ...values});
  }
  // A value is no longer missed once it is back, or somebody has chosen another.
  for (const [name, values] of lost) {
    const pool = poolOf(status, name);
    for (const [key, value] of Object.entries(values)) {
      if (pool && (key in pool.live || settingOf(pool, key) === value)) delete values[key];
    }
  }
  const live = new Map(status.pools.map((pool) => [pool.name, pool.live]));
  store(status, {process: processOf(status), seen: status.time_ms,
    live: [...live].filter(hasValues), lost: [...lost].filter(hasValues), lostSeen});
}

/** @param {Status} status @param {string} name A pool's. */
export const lostChanges = (status, name) => new Map(recall(status).lost).get(name) ?? {};

/** @param {Status} status @param {string} name A pool's. */
export function forgetLostChanges(status, name) {
  const memory = recall(status);
  store(status, {...memory, lost: memory.lost.filter(([pool]) => pool !== name)});
}

/** @param {Pool} pool @returns Its live changes and what they outrank, or nothing. */
export const describeLive = ({live, configured}, keys = Object.keys(live)) => keys.map((key) =>
  `${key}=${live[key]} outranks ${configured[key] ? `the configured ${configured[key]}` :
    'the default'}`).join(', ');

/** @param {Status} status */
export function showLiveChanges(status) {
  const memory = recall(status);
  // Somebody may have undone a change while no page was open.
  const watched = status.start_ms - memory.lostSeen < WATCHED_MS;
  const lost = memory.lost.map(([name, values]) => {
    const pool = poolOf(status, name);
    const now = pool && Object.fromEntries(Object.keys(values).map((k) => [k, settingOf(pool, k)]));
    return notice('lost.warn', `lost ${name}`,
      `A restart ${watched ? 'lost' : 'may have lost'} the live change of ${name}`,
      [h('p', {}, `It had ${assignments(values)} when this browser last saw it, at `,
        `${clock(memory.lostSeen)}. The process started at ${clock(status.start_ms)}, `,
        `and has ${now ? assignments(now) : 'no such pool'}.`)],
      h('div.actions', {}, button('', 'dismiss', name, 'Dismiss'),
        pool && button(watched ? 'primary' : '', 'reapply', name, 'Apply again')));
  });
  const live = status.pools.filter((pool) => describeLive(pool)).map((pool) =>
    notice('live.info', `live ${pool.name}`, `${pool.name} has a live change`,
      [h('p', {}, `${describeLive(pool)}. A restart loses it.`)],
      button('', 'undo', pool.name, 'Undo', {'aria-label': `Undo the changes of ${pool.name}`})));
  show('live', ...bounded('live', [...lost, ...live], 4).flat());
}
