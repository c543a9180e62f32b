// The charts of calls and of pools, drawn from the history that the process keeps.

import {settingOf} from './api.js';
import {badge, bounded, button, empty, h, matching, show, unmatched} from './dom.js';
import {brief, clock, duration, time, whole} from './format.js';
import {TONES} from './incidents.js';
import {describeLive} from './live.js';

/**
 * @typedef {import('./api.js').Status} Status @typedef {import('./api.js').History} History
 * @typedef {import('./api.js').Series} Series @typedef {import('./api.js').Pool} Pool
 * @typedef {{history: History, incidents: import('./api.js').Incident[]}} Backdrop
 */

const startOf = (/** @type {History} */ history) =>
  history.end_ms - history.step_ms * history.provider.calls.length;
const peakOf = (/** @type {Series} */ series = []) => Math.max(0, ...series.map((n) => n ?? 0));

/** @param {Series} series @param {number} top @returns A line, broken at nulls, and its area. */
function paths(series, top) {
  let [line, area] = ['', ''];
  series.forEach((value, i) => {
    if (value === null || value < 0) return;
    const y = (100 - value * 100 / top).toFixed(1);
    const joined = (series[i - 1] ?? -1) >= 0;
    line += `${joined ? `L${i + 0.5},${y}` : `M${i},${y}h.5`}`;
    area += `${joined ? `L${i + 0.5},${y}` : `M${i},100V${y}h.5`}`;
    if ((series[i + 1] ?? -1) < 0) [line, area] = [`${line}h.5`, `${area}h.5V100Z`];
  });
  return {line, area};
}

/** @param {Backdrop} backdrop @returns A band for each incident, in steps of the history. */
function bands({history, incidents}) {
  const steps = history.provider.calls.length;
  const x = (/** @type {number} */ ms) => (ms - startOf(history)) / history.step_ms;
  return incidents.filter((i) => i.ongoing || x(i.end_ms) > 0).map((i) => {
    const right = Math.min(i.ongoing ? steps : x(i.end_ms), steps);
    const left = Math.max(Math.min(x(i.start_ms), right - steps / 100), 0);
    return h('rect.band', {x: String(left), width: String(right - left), height: '100'},
      h('title', {}, `${i.title}, ${clock(i.start_ms)}`));
  });
}

/**
 * @param {Backdrop} backdrop @param {string} title @param {Series} series
 * @param {(value: number) => string} format
 * @param {{now?: number, of?: string, limit?: Series, tone?: string}} options `now` replaces the
 *   last value and `of` follows it. `limit` is drawn as a dashed line.
 */
function chart(backdrop, title, series, format, {now, of, limit = [], tone = ''} = {}) {
  const {history} = backdrop;
  const steps = history.provider.calls.length;
  const peak = peakOf(series);
  const top = Math.max(peak, peakOf(limit)) || 1;
  const {line, area} = paths(series, top);
  const peakTime = startOf(history) + (series.indexOf(peak) + 1) * history.step_ms;
  return h(`figure.${tone}`, {'data-key': title},
    h('figcaption', {}, h('small', {}, title), h('b', {}, format(now ?? series.at(-1) ?? NaN)),
      of && h('small', {}, of)),
    h('svg', {'viewBox': `0 0 ${steps} 100`, 'preserveAspectRatio': 'none', 'aria-hidden': 'true'},
      ...bands(backdrop), h('path.axis', {d: `M0,100H${steps}`}), h('path.area', {d: area}),
      h('path.limit', {d: peakOf(limit) > 0 ? paths(limit, top).line : ''}),
      h('path.line', {d: line})),
    h('small', {}, peak > 0 ? `peak ${format(peak)} at ${time(peakTime)}` : '\u00a0'));
}

/** @param {Status} status @param {History} history */
export function showTraffic(status, history) {
  const backdrop = {history, incidents: status.incidents};
  const row = (/** @type {'provider' | 'consumer'} */ side, title = '', text = '') => {
    const {calls, failed, run_ms} = history[side];
    return h('article.card.charts.traffic', {'data-key': side},
      h('div', {}, h('h3', {}, title), h('small', {}, text)),
      chart(backdrop, 'Calls/s', calls, brief),
      chart(backdrop, 'Failed/s', failed, brief, {tone: failed.at(-1) ? 'warn' : ''}),
      chart(backdrop, 'Mean run', run_ms, duration));
  };
  const calls = status.consumers.length > 0 || peakOf(history.consumer.calls) > 0;
  const serves = !calls || status.exports.length > 0 || peakOf(history.provider.calls) > 0;
  show('span', `${time(startOf(history))} to ${clock(history.end_ms)}`,
    bands(backdrop).length > 0 && h('span.legend', {}, 'incident'));
  show('traffic', serves && row('provider', 'Incoming', 'calls that this process serves'),
    calls && row('consumer', 'Outgoing', 'calls that it makes'));
}

/** @param {Pool} pool @param {string} key @returns What follows the figure that `key` limits. */
function limitOf(pool, key) {
  const limit = settingOf(pool, key);
  if (!pool.limits_known || !limit) return '';
  return {'-1': 'no limit', '0': 'no queue'}[limit] ?? `of ${whole(Number(limit))}`;
}

/** @param {Status} status @param {History} history @param {Pool} pool */
function poolView(status, history, pool) {
  const past = history.pools.find((p) => p.name === pool.name);
  const incidents = status.incidents.filter((i) => i.subject === pool.name);
  const backdrop = {history, incidents};
  const finding = status.health.findings.find((f) => f.pool === pool.name);
  const tone = finding ? TONES[finding.level] : '';
  const known = pool.limits_known ? past : undefined;
  const refused = past?.refused ?? [];
  return h('article.card.charts.pool', {'data-key': pool.name},
    h('div', {}, h('h3', {}, pool.name),
      h('small', {}, `${pool.settings.threadpool} · ${whole(pool.completed)} done`,
        pool.refused > 0 && ` · ${whole(pool.refused)} refused`),
      !pool.limits_known ? h('small', {}, 'It reports no limits.') :
        !settingOf(pool, 'queues') && h('small', {}, 'No set queue: calls wait briefly.'),
      h('div.controls', {},
        pool.changeable.length > 0 &&
          button('', 'resize', pool.name, 'Resize…', {'aria-label': `Resize ${pool.name}`}),
        describeLive(pool) && badge('info', 'changed live'))),
    chart(backdrop, 'Busy threads', past?.busy ?? [], whole,
      {now: pool.busy, of: limitOf(pool, 'threads'), limit: known?.threads, tone}),
    chart(backdrop, 'Queue', past?.waiting ?? [], whole, {now: pool.waiting,
      of: limitOf(pool, 'queues'), limit: known?.queues, tone: pool.waiting > 0 ? tone : ''}),
    chart(backdrop, 'Mean wait', past?.wait_ms ?? [], duration),
    chart(backdrop, 'Refused/s', refused, brief, {tone: refused.at(-1) ? tone : ''}));
}

/** @param {Status} status @param {History} history */
export function showPools(status, history) {
  const flagged = new Set(status.health.findings.map((finding) => finding.pool));
  const troubled = new Set(status.incidents.map((incident) => incident.subject));
  const active = new Set(history.pools.map((pool) => pool.name));
  // Coarse ranks, so that pools do not trade places at every poll.
  const rank = (/** @type {Pool} */ {name, side}) => [flagged.has(name), troubled.has(name),
    side === 'provider' && active.has(name), side === 'provider', active.has(name), true,
  ].indexOf(true);
  const pools = matching([...status.pools], (pool) => pool.name)
    .sort((a, b) => rank(a) - rank(b) || (a.name < b.name ? -1 : 1));
  const notable = pools.filter((pool) => rank(pool) <= 3).length;
  const [shown, more] = bounded('pools', pools, Math.min(notable || 2, 6));
  show('pools', ...shown.map((pool) => poolView(status, history, pool)), more, pools.length === 0 &&
    h('div.card', {}, empty(unmatched('Pools come with the first export or consumer.'))));
}
