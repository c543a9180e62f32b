// The admin port's JSON API: its types, its token, and requests to it.

/**
 * @typedef {{key: string, value: string, origin: string}} Setting
 * @typedef {Record<string, string>} Values
 * @typedef {{counts: number[], sum_ms: number}} Histogram
 * @typedef {{service: string, method: string}} Named
 * @typedef {'ok' | 'idle' | 'warning' | 'critical'} Level
 * @typedef {{level: Level, title: string, text: string, incident: number, pool: string}} Finding
 * @typedef {Named & {provider: string, share: number, thread_ms: number, most_threads: number,
 *   oldest_ms: number}} Blame
 * @typedef {{id: number, kind: string, subject: string, title: string, ongoing: boolean,
 *   start_ms: number, end_ms: number, counts: Record<string, number>, cause: string,
 *   advice: string, summary: string, blame_by: string, blame: Blame[],
 *   downstream: ?Blame}} Incident
 * @typedef {{name: string, side: string, settings: Values, live: Values, configured: Values,
 *   changeable: string[], limits_known: boolean, busy: number, waiting: number,
 *   completed: number, refused: number}} Pool
 * @typedef {Named & {side: string, pool: string, in_progress: number, refused: number,
 *   ended: Record<string, number>, expired: number, unreadable: number, late: number,
 *   longest_ms: number, wait: Histogram, run: Histogram}} Method
 * @typedef {{service: string, address: string, settings: Setting[]}} Endpoint
 * @typedef {{address: string, state: string, weight: number, active: number}} Provider
 * @typedef {{application: string, pid: number, start_ms: number, time_ms: number,
 *   uptime_ms: number, online: boolean, stopping: boolean, bounds_ms: number[],
 *   health: {level: Level, findings: Finding[]}, incidents: Incident[], settings: Setting[],
 *   notes: string[], pools: Pool[], methods: Method[],
 *   holders: (Named & {pool: string, threads: number, oldest_ms: number})[],
 *   running: (Named & {pool: string, age_ms: number, thread: number})[], running_total: number,
 *   ports: {address: string, connections: number}[], consumer_connections: number,
 *   registries: {address: string, connected: boolean}[], exports: (Endpoint & {listing: string})[],
 *   consumers: (Endpoint & {stale: boolean, providers_total: number, providers: Provider[]})[]
 * }} Status
 *
 * @typedef {(number | null)[]} Series
 * @typedef {{calls: Series, failed: Series, run_ms: Series}} Traffic
 * @typedef {{name: string, busy: Series, threads: Series, waiting: Series, queues: Series,
 *   wait_ms: Series, refused: Series}} PoolHistory
 * @typedef {{end_ms: number, step_ms: number, provider: Traffic, consumer: Traffic,
 *   pools: PoolHistory[]}} History
 *
 * @typedef {{time_ms: number, wait_ms: number, run_ms: number, peer: string, application: string,
 *   status: string, note: string, trace_id: string}} Call
 * @typedef {{slowest: Call[], failed: Call[]}} Calls
 */

const READ_MS = 4000;  // without an answer for this long, the process counts as down
const CHANGE_MS = 30000;  // a change may have to wait for the registry

/** An answer other than success. */
export class Refusal extends Error {
  /** @param {number} code Its HTTP status. @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const isRefusal = (/** @type {unknown} */ error, /** @type {number} */ code) =>
  error instanceof Refusal && error.code === code;

export const token = () => sessionStorage.getItem('token') ?? '';
export const setToken = (/** @type {string} */ text) => sessionStorage.setItem('token', text);

/** @param {string} path @param {object} [body] Makes it a POST. @returns {Promise<any>} */
export async function request(path, body) {
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), body ? CHANGE_MS : READ_MS);
  const response = await fetch(path, {
    method: body ? 'POST' : 'GET', body: JSON.stringify(body), signal: timeout.signal,
    headers: {
      'Content-Type': 'application/json', ...(token() && {Authorization: `Bearer ${token()}`}),
    },
  }).catch(() => {
    throw new Error(`The process is not answering.${
      body ? ' The change may or may not have been made.' : ''}`);
  });
  const json = await response.json();
  if (!response.ok) throw new Refusal(response.status, json.error);
  return json;
}

/** @returns {Promise<Status>} */
export const getStatus = () => request('api/status');

/** @param {number} seconds @returns {Promise<History>} */
export const getHistory = (seconds) => request(`api/history?seconds=${seconds}`);

/** @param {Method} method @returns {Promise<Calls>} */
export async function getCalls({side, service, method}) {
  const query = Object.entries({side, service, method})
    .map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join('&');
  return (await request(`api/calls?${query}`)).methods[0] ?? {slowest: [], failed: []};
}

/** @param {Status} status @returns What differs after a restart. */
export const processOf = (status) => `${status.pid} ${status.start_ms}`;

/** @param {Status} status @param {string} name */
export const poolOf = (status, name) => status.pools.find((pool) => pool.name === name);

/** @param {Pool} pool @param {string} key @returns Empty for a queue that is not set. */
export const settingOf = ({settings}, key) =>
  key === 'queues' && settings['queues.unset'] === 'true' ? '' : settings[key] ?? '';
