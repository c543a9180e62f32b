// The status page. Once a second it asks the process for its status, and draws everything anew.

import {getHistory, getStatus, isRefusal, processOf} from './api.js';
import {applyToPool, refresh, resize, setOnline, showResize, undo, undoFromForm}
  from './changes.js';
import {showPools, showTraffic} from './charts.js';
import {ask, askToken, whileBusy} from './dialogs.js';
import {badge, button, byId, lengthen, show} from './dom.js';
import {clock, duration, elapsed} from './format.js';
import {revealIncident, showHealth, showIncidents} from './incidents.js';
import {showInventory, stateOf} from './inventory.js';
import {forgetLostChanges, lostChanges, recordLiveChanges, showLiveChanges} from './live.js';
import {loadCalls, recordMethods, showMethods, showRunning, toggleCalls} from './methods.js';

/** @typedef {import('./api.js').Status} Status */

const POLL_MS = 1000;
const [LEAST_SECONDS, SHORT_SECONDS, LONG_SECONDS] = [60, 300, 3600];  // that charts cover

let /** @type {Status} */ status;
let /** @type {import('./api.js').History} */ history;
let historyOf = '';  // the process and the range that it was asked for
let range = 0;  // in seconds
let polls = 0;
let pollTimer = 0;

function showHeader() {
  const {level, findings} = status.health;
  const alarming = level === 'warning' || level === 'critical';
  const state = stateOf(status);
  document.title = `${alarming ? `${findings[0].title} · ` : ''}${status.application} · Tandem`;
  byId('main').classList.remove('frozen');
  show('trouble');
  byId('toggle').dataset.action = status.online ? 'offline' : 'online';
  show('toggle', status.online ? 'Go offline…' : 'Go online');
  show('application', status.application);
  show('state', badge(state === 'online' ? 'plain' : 'warn', state));
  show('process', `pid ${status.pid} · up ${elapsed(status.uptime_ms)}`);
}

function render() {
  byId('main').hidden = false;
  show('ranges', ...[SHORT_SECONDS, LONG_SECONDS].map((seconds) => button('', 'range', `${seconds}`,
    duration(seconds * 1000), {'aria-pressed': `${seconds === range}`})));
  showHealth(status);
  showLiveChanges(status);
  showTraffic(status, history);
  showPools(status, history);
  showIncidents(status);
  showMethods(status);
  showRunning(status);
  showInventory(status);
  showResize(status);
}

/** @param {string} state @param {import('./dom.js').Child[]} why The figures stand still. */
function freeze(state, ...why) {
  document.title = `${state} · ${status?.application ?? 'Tandem'}`;
  byId('main').classList.add('frozen');
  show('state', badge('bad', state.toLowerCase()));
  show('trouble', ...why, status && ` The figures below are from ${clock(status.time_ms)}.`);
}

/** @param {Status} now @returns The range that shows the start of the latest incident. */
function firstRange({incidents, time_ms}) {
  const age = (time_ms - (incidents[0]?.start_ms ?? time_ms)) / 1000;
  return age > SHORT_SECONDS && age < LONG_SECONDS ? LONG_SECONDS : SHORT_SECONDS;
}

/** @returns The status, and the history if that has gained a step or is of something else. */
async function read() {
  const now = await getStatus();
  range ||= firstRange(now);
  const of = `${processOf(now)} ${range}`;
  const current = of === historyOf && Math.abs(now.time_ms - history.end_ms) < history.step_ms;
  const seconds = Math.min(Math.max(Math.ceil(now.uptime_ms / 1000), LEAST_SECONDS), range);
  return {now, of, past: current ? history : await getHistory(seconds)};
}

// A poll that begins while another waits takes its place.
async function poll() {
  clearTimeout(pollTimer);
  const turn = ++polls;
  try {
    const {now, of, past} = await read();
    if (turn !== polls) return;
    [status, historyOf, history] = [now, of, past];
    recordMethods(status);
    recordLiveChanges(status);
    showHeader();
    render();
  } catch (error) {
    if (turn !== polls) return;
    if (isRefusal(error, 401)) {  // Polling rests until there is another token.
      freeze('Locked', 'The status needs the admin token.', button('', 'token', '', 'Enter it…'));
      if (await askToken()) poll();
      return;
    }
    freeze('Not answering', /** @type {Error} */ (error).message);
  }
  pollTimer = setTimeout(poll, POLL_MS);
}

/** @param {string} name A pool's. If the form's button has gone, the pool's own gets the focus. */
async function resizeAndReturn(name) {
  await resize(status, name);
  if (document.activeElement?.closest('main')) return;
  /** @type {HTMLElement | null} */ (
    document.querySelector(`#pools [data-name="${CSS.escape(name)}"]`))?.focus();
}

/** @type {Record<string, (name: string, control: HTMLElement) => unknown>} */
const actions = {
  close: (_, control) => control.closest('dialog')?.close(),
  token: async () => await askToken() && poll(),
  more: (list, control) => lengthen(list, Number(control.dataset.length)),
  range: (seconds) => {
    range = Number(seconds);
    return poll();
  },
  incident: (id) => {
    /** @type {HTMLInputElement} */ (byId('filter')).value = '';
    lengthen('incidents');
    render();
    revealIncident(id);
  },
  method: (key) => toggleCalls(status, key),
  calls: (key) => loadCalls(status, key),
  dismiss: (name) => forgetLostChanges(status, name),
  // A change keeps its control busy until the page shows the result.
  resize: (name) => resizeAndReturn(name).then(poll),
  undo: (name) => name ? undo(name).then(poll) : undoFromForm(),
  reapply: (name) => applyToPool(name, lostChanges(status, name)).then(poll),
  refresh: () => refresh().then(poll),
  online: () => setOnline(true).then(poll),
  offline: () => ask('offline', () => setOnline(false)).then(poll),
};

document.addEventListener('click', async ({target}) => {
  const control = target instanceof Element && target.closest('[data-action]');
  if (!(control instanceof HTMLElement)) return;
  const {action = '', name = ''} = control.dataset;
  await whileBusy(control, () => actions[action](name, control));
  if (status) render();
});
document.addEventListener('focusin', ({target}) => {
  if (target instanceof Element && target.matches('.copyable')) {
    getSelection()?.selectAllChildren(target);
  }
});
byId('filter').addEventListener('input', () => status && render());
poll();
