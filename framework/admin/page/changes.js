// The controls that change the process. Each starts from the status as it is at that moment, and
// reports what the status says afterwards.

import {getStatus, isRefusal, poolOf, processOf, request, settingOf} from './api.js';
import {ask, askToken, dialog, field, toast} from './dialogs.js';
import {byId, h, show} from './dom.js';
import {assignments, clock, sentence} from './format.js';
import {stateOf} from './inventory.js';
import {describeLive, recordLiveChanges} from './live.js';

/**
 * @typedef {import('./api.js').Status} Status @typedef {import('./api.js').Pool} Pool
 * @typedef {import('./api.js').Values} Values
 */

const FIELDS = ['threads', 'queues', 'threadpool', 'corethreads'];
const TYPES = ['fixed', 'cached', 'limited', 'eager', 'adaptive', 'priority'];

let /** @type {{process: string, pool: Pool} | undefined} */ resizing;  // as the form was filled

/** @param {string} path @param {object} body @throws If the change is not made. */
async function post(path, body = {}) {
  try {
    await request(path, body);
  } catch (error) {
    if (!isRefusal(error, 401) || !await askToken()) throw error;
    await post(path, body);
  }
}

/** @param {string} name @returns The pool as it is now. */
async function readPool(name) {
  const status = await getStatus();
  recordLiveChanges(status);
  const pool = poolOf(status, name);
  if (!pool) throw new Error(`The process no longer has the pool ${name}.`);
  return pool;
}

/** @param {string} name @param {Values} values An empty one ends that key's live change. */
async function setPool(name, values) {
  const settings = Object.entries(values)
    .map(([key, value]) => `${encodeURIComponent(key)}=${encodeURIComponent(value)}`).join('&');
  if (settings) await post('api/pool', {name, settings});
  return readPool(name);
}

/** @param {Pool} pool @param {string[]} keys */
const valuesOf = (pool, keys) => Object.fromEntries(keys.map((key) => [key, settingOf(pool, key)]));

/** @param {Pool} pool @param {Values} values @returns Those that the pool does not have. */
const lacking = (pool, values) => Object.fromEntries(
  Object.entries(values).filter(([key, value]) => settingOf(pool, key) !== value));

/** @param {string} name A pool's. @param {Values} wanted @throws Unless it has them afterwards. */
export async function applyToPool(name, wanted) {
  // A value that is sent outranks the configuration from then on, so only differences are.
  const changes = lacking(await readPool(name), wanted);
  const pool = await setPool(name, changes);
  const missed = lacking(pool, wanted);
  if (assignments(missed)) {
    throw new Error(`${name} has ${assignments(valuesOf(pool, Object.keys(missed)))}, ` +
      `where you asked for ${assignments(missed)}.`);
  }
  const made = assignments(changes);
  if (!made) toast('good', `${name} has these settings already.`);
  else if (pool.limits_known) toast('good', `${name} now has ${made}.`);
  else toast('warn', `${name} was given ${made}. It reports no limits, and may ignore them.`);
}

/** @param {string} name A pool's. Ends all of its live changes. */
export async function undo(name) {
  const keys = Object.keys((await readPool(name)).live);
  const pool = await setPool(name, Object.fromEntries(keys.map((key) => [key, ''])));
  if (describeLive(pool)) throw new Error(`${name} has changed again: ${describeLive(pool)}.`);
  toast('good', keys.length === 0 ? `${name} has no live change to undo.` :
    `${name} is as configured again: ${assignments(valuesOf(pool, keys))}.`);
}

export async function undoFromForm() {
  if (resizing) await undo(resizing.pool.name);
  dialog('resize').close();
}

/** @param {Status} status Tells the open form what has become of its pool. Its fields stay. */
export function showResize(status) {
  if (!resizing) return;
  const {process, pool: then} = resizing;
  const pool = poolOf(status, then.name);
  const moved = pool && assignments(lacking(then, valuesOf(pool, then.changeable)));
  show('resize-news',
    process !== processOf(status) && `The process restarted at ${clock(status.start_ms)}. `,
    !pool && 'The pool has gone.',
    moved && `The pool has changed to ${moved}. Apply sets what this form shows.`);
  show('resize-live', pool && describeLive(pool) && `Live now: ${describeLive(pool)}.`);
  byId('undo').hidden = !pool || !describeLive(pool);
}

/** @param {Status} status @param {string} name A pool's. */
export async function resize(status, name) {
  const pool = poolOf(status, name);
  if (!pool) return;
  const keys = FIELDS.filter((key) => pool.changeable.includes(key));
  const types = new Set([...TYPES, pool.settings.threadpool]);
  field('threadpool').replaceChildren(...[...types].map((type) => h('option', {}, type)));
  for (const key of FIELDS) {
    const label = /** @type {HTMLElement} */ (field(key).closest('label'));
    label.hidden = field(key).disabled = !keys.includes(key);
    field(key).value = settingOf(pool, key);
    field(key).required = field(key).value !== '';
  }
  show('resize-name', name);
  byId('resize-unknown').hidden = pool.limits_known;
  resizing = {process: processOf(status), pool};
  showResize(status);
  const shown = (/** @type {HTMLInputElement} */ {type, value}) =>
    type === 'number' && value ? String(Number(value)) : value;
  const closed = ask('resize', () =>
    applyToPool(name, Object.fromEntries(keys.map((key) => [key, shown(field(key))]))));
  field(keys[0]).focus();
  if (keys[0] !== 'threadpool') field(keys[0]).select();
  await closed;
  if (!dialog('resize').open) resizing = undefined;
}

export async function refresh() {
  await post('api/refresh');
  const {pools, notes} = await getStatus();
  const outranked = pools.flatMap((pool) => {
    const keys = Object.keys(pool.live).filter((key) => pool.live[key] !== pool.configured[key]);
    if (keys.length === 0) return [];
    return [`the live change of ${pool.name} stays: ${describeLive(pool, keys)}`];
  });
  const caveats = [...outranked, ...notes].join('; ');
  if (caveats) toast('warn', sentence(`Refreshed, but ${caveats}`));
  else toast('good', 'The configuration is up to date.');
}

/** @param {boolean} online */
export async function setOnline(online) {
  try {
    await post(online ? 'api/online' : 'api/offline');
    toast('good', `The process is ${stateOf(await getStatus())}.`);
  } catch (error) {
    // Without its registry the process changes all the same, and tells the registry later.
    const status = isRefusal(error, 503) && await getStatus();
    if (!status || status.online !== online) throw error;
    toast('warn', sentence(
      `The process is ${stateOf(status)}: ${/** @type {Error} */ (error).message}`));
  }
}
