// Each method's rates and latencies, its slowest and failed calls, and the calls that run now.

import {getCalls, processOf} from './api.js';
import {badge, button, copyable, h, matching, nameOf, show, table, unmatched} from './dom.js';
import {brief, clock, duration, plural, sum, whole} from './format.js';

/**
 * @typedef {import('./api.js').Status} Status @typedef {import('./api.js').Method} Method
 * @typedef {import('./api.js').Histogram} Histogram @typedef {import('./api.js').Call} Call
 */

const WINDOW_MS = 10000;  // what the rates and latencies cover

let /** @type {{at: number, methods: Map<string, Method>}[]} */ recent = [];  // within WINDOW_MS
let process = '';
// Of the methods that are open. They hold still until the reader asks, so that one can be copied.
const /** @type {Map<string, import('./api.js').Calls & {at: number}>} */ opened = new Map();

const keyOf = (/** @type {Method} */ m) => JSON.stringify([m.side, m.service, m.method, m.pool]);

/** @param {Status} status Its totals join those that the rates are worked out from. */
export function recordMethods(status) {
  const at = status.time_ms;
  if (process !== processOf(status) || at < (recent.at(-1)?.at ?? 0)) recent = [];
  if (process !== processOf(status)) opened.clear();
  process = processOf(status);
  const now = new Map(status.methods.map((m) => [keyOf(m), m]));
  // A method that has gone and come back counts from zero again.
  for (const {methods} of recent) {
    for (const [key, then] of methods) {
      if (sum(now.get(key)?.run.counts ?? [-1]) < sum(then.run.counts)) methods.delete(key);
    }
  }
  recent.push({at, methods: now});
  while (recent.length > 2 && at - recent[1].at >= WINDOW_MS) recent.shift();
}

/** @param {Status} status @param {string} key A method's. Opens it, or brings it up to date. */
export async function loadCalls(status, key) {
  const method = status.methods.find((m) => keyOf(m) === key);
  if (method) opened.set(key, {...await getCalls(method), at: status.time_ms});
}

/** @param {Status} status @param {string} key A method's. */
export async function toggleCalls(status, key) {
  if (!opened.delete(key)) await loadCalls(status, key);
}

/** @param {Histogram} now @param {Histogram} [then] @returns The samples between the two. */
function gained(now, then) {
  const counts = now.counts.map((count, i) => count - (then?.counts[i] ?? 0));
  return {counts, count: sum(counts), ms: now.sum_ms - (then?.sum_ms ?? 0)};
}

/**
 * @param {number[]} bounds @param {ReturnType<gained>} samples
 * @returns The mean, and a bound of the 99th percentile.
 */
function latency(bounds, {counts, count, ms}, longest = Infinity) {
  if (count <= 0) return ['–', '–'];
  let seen = 0;
  const bucket = counts.findIndex((n) => (seen += n) >= count * 0.99);
  const bound = Math.min(bounds[bucket] ?? Infinity, longest);
  return [duration(ms / count),
    bound < Infinity ? `≤\u00a0${duration(bound)}` : `>\u00a0${duration(Math.max(...bounds))}`];
}

/** @param {Method} method */
function callsView(method) {
  const key = keyOf(method);
  const calls = opened.get(key);
  const list = (/** @type {string} */ title, /** @type {Call[]} */ items) =>
    h('div', {'data-key': title}, h('h3', {}, title), h('div.card', {}, ...table(`${title} ${key}`,
      ['Time', '#Wait', '#Run', 'Outcome', method.side === 'provider' ? 'Caller' : 'Provider',
        'Trace id'], items, (call) => [
        clock(call.time_ms), duration(call.wait_ms), duration(call.run_ms),
        h('span', {}, h(call.status === 'OK' ? 'span' : 'span.warn', {}, call.status), ' ',
          h('small', {}, call.note)),
        h('span', {}, call.peer, ' ', h('small', {}, call.application)),
        call.trace_id ? copyable(call.trace_id) : '–',
      ], 'None lately.', {length: 5})));
  return calls && h('div.calls', {},
    h('p.soft', {}, `As of ${clock(calls.at)} · `, button('link', 'calls', key, 'Update')),
    list('Slowest recent calls', calls.slowest), list('Failed recent calls', calls.failed));
}

/** @param {Method | undefined} m @returns Its count of each way to fail but a refusal. */
const failures = (m) =>
  Object.entries({...m?.ended, OK: 0, expired: m?.expired ?? 0, unreadable: m?.unreadable ?? 0});
const failed = (/** @type {Method | undefined} */ m) => sum(failures(m).map(([, count]) => count));

/** @param {Method} m */
function titleOf(m) {
  const totals = [...failures(m), ...Object.entries({late: m.late})].filter(([, n]) => n > 0);
  return h('div', {},
    button('disclose', 'method', keyOf(m), nameOf(m), {'aria-expanded': `${opened.has(keyOf(m))}`}),
    totals.length > 0 && h('p.soft', {}, 'Since the start: ',
      totals.map(([name, count]) => `${whole(count)} ${name}`).join(', ')));
}

/** @param {Status} status The last one recorded. */
export function showMethods(status) {
  const seconds = (status.time_ms - recent[0].at) / 1000;
  const rate = (/** @type {number} */ count, tone = '') =>
    h(`span.${count > 0 ? tone : ''}`, {}, brief(count / seconds));
  const rows = matching(status.methods, (m) => `${m.service}\n${m.method}\n${m.pool}`).map((m) => {
    const then = recent[0].methods.get(keyOf(m));
    const run = gained(m.run, then?.run);
    // Those that keep a thread busy come first; then the order is by name, and so holds still.
    const load = Math.max(run.ms / (seconds * 1000) || 0, m.in_progress / 2);
    return {m, then, run, rank: (m.side === 'provider' ? 0 : 3) + (load > 1 ? 0 : load ? 1 : 2)};
  }).sort((a, b) => a.rank - b.rank || (keyOf(a.m) < keyOf(b.m) ? -1 : 1));
  show('window', seconds > 0 && `the last ${duration(seconds * 1000)} · `,
    'open one for its slowest and failed calls');
  show('methods', ...table('methods', ['Method', 'Runs on', '#Running', '#Calls/s', '#Errors/s',
    '#Refused/s', '#Mean wait', '#p99 wait', '#Mean run', '#p99 run'], rows, ({m, then, run}) => [
    titleOf(m), m.side === 'provider' ? m.pool || 'an I/O thread' : badge('plain', 'outgoing'),
    whole(m.in_progress), rate(run.count), rate(failed(m) - failed(then), 'warn'),
    m.side === 'provider' ? rate(m.refused - (then?.refused ?? 0), 'bad') : '–',
    ...latency(status.bounds_ms, gained(m.wait, then?.wait)),
    ...latency(status.bounds_ms, run, m.longest_ms),
  ], unmatched('No method has been called yet.'),
  {length: 12, key: ({m}) => keyOf(m), below: ({m}) => callsView(m)}));
}

/** @param {Status} status */
export function showRunning({holders, running, running_total}) {
  const text = (/** @type {import('./api.js').Named & {pool: string}} */ call) =>
    `${call.service}\n${call.method}\n${call.pool}`;
  show('holders', ...table('holders', ['Method', 'Pool', '#Threads', '#Oldest'],
    matching(holders, text), (m) => [nameOf(m), m.pool, whole(m.threads), duration(m.oldest_ms)],
    unmatched('No call holds a thread at this moment.'), {length: 5}));
  show('running-total', running_total > 0 && `${plural(running_total, 'call')}, oldest first`);
  show('running', ...table('running', ['Method', 'Pool', '#Thread', '#Age'],
    matching(running, text),
    (c) => [nameOf(c), c.pool, c.thread ? String(c.thread) : 'none', duration(c.age_ms)],
    unmatched('No call is running at this moment.'), {length: 5}));
}
