// The status page. Once a second it asks for api/status, works out rates from the totals, and
// draws everything anew. Text only ever enters the page as text nodes and attribute values.

/**
 * @typedef {{key: string, value: string, origin: string}} Setting
 * @typedef {{counts: number[], sum_ms: number}} Histogram
 * @typedef {{service: string, method: string}} Named
 * @typedef {Named & {threads: number, oldest_ms: number}} Holder
 * @typedef {{name: string, side: string, settings: Record<string, string>, busy: number,
 *   live: Record<string, string>, waiting: number, completed: number, refused: number}} Pool
 * @typedef {Named & {side: string, pool: string, in_progress: number, refused: number,
 *   ended: Record<string, number>, expired: number, unreadable: number, wait: Histogram,
 *   run: Histogram}} Method
 * @typedef {{service: string, address: string, settings: Setting[]}} Endpoint
 * @typedef {{address: string, state: string, weight: number, active: number}} Provider
 * @typedef {{application: string, pid: number, time_ms: number, uptime_ms: number, online: boolean,
 *   stopping: boolean, bounds_ms: number[], settings: Setting[], notes: string[], pools: Pool[],
 *   methods: Method[], running: (Named & {pool: string, age_ms: number, thread: number})[],
 *   running_total: number, ports: {address: string, connections: number}[],
 *   exhaustions: {pool: string, first_ms: number, last_ms: number, holders: Holder[]}[],
 *   consumer_connections: number, registries: {address: string, connected: boolean}[],
 *   exports: (Endpoint & {registered: boolean})[], consumers: (Endpoint & {stale: boolean,
 *   providers_total: number, providers: Provider[]})[]}} Status
 * @typedef {{at: number, busy: number, threads: number, waiting: number, queues: number,
 *   wait: number, refused: number}} Point A pool at one poll; NaN for what is not known.
 * @typedef {{pool: Pool, points: Point[], refusedAt: number, activeAt: number}} Track
 * @typedef {Element | string | false | undefined} Child
 */

const POLL_MS = 1000;
const SILENCE_MS = 4000;  // without an answer for this long, the process counts as down
const CHANGE_MS = 30000;  // a change may have to wait for the registry
const WINDOW_MS = 10000;  // what the methods' rates and latencies cover
const HISTORY_MS = 300000;  // what the charts cover, and how long an exhaustion stays on top
const REFUSING_MS = 2500;  // a pool counts as exhausted for this long after a refusal
const MOST_ROWS = 200;  // of any list; the pools beyond them keep no history

let /** @type {Status} */ latest;
let /** @type {{at: number, methods: Map<string, Method>}[]} */ recent = [];  // within WINDOW_MS
let /** @type {Track[]} */ tracks = [];  // the most interesting first
const /** @type {Map<string, number>} */ lengths = new Map();  // of lists that were made longer
let firstPoll = 0;
let pollTimer = 0;
let toastTimer = 0;
let token = sessionStorage.getItem('token') ?? '';

// ---- Words and numbers

const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
const whole = (/** @type {number} */ n) => Math.round(n).toLocaleString('en');
const brief = (/** @type {number} */ n) =>
  Number.isNaN(n) ? '–' : n >= 100 ? whole(n) : String(Number(n.toPrecision(2)));
const plural = (n = 0, noun = '') => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
const clock = (/** @type {number} */ ms) => new Date(ms).toLocaleTimeString('en-GB');
const shellWord = (/** @type {string} */ word) =>
  /^[\w.:/-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`;

/** @param {number} ms */
function duration(ms) {
  if (!Number.isFinite(ms)) return '–';
  /** @type {[number, string][]} */
  const units = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's'], [1, 'ms']];
  const [size, name] = units.find(([size]) => ms >= size) ?? [1e-3, 'µs'];
  return `${brief(ms / size)}\u00a0${name}`;
}

// ---- Figures

const methodKey = (/** @type {Method} */ m) => [m.side, m.service, m.method, m.pool].join('\n');
const isRefusing = (/** @type {Track} */ t) => latest.time_ms - t.refusedAt < REFUSING_MS;
const refusedLately = (/** @type {Track} */ t) => latest.time_ms - t.refusedAt < HISTORY_MS;
const isFull = (/** @type {Track} */ t) => t.pool.busy >= Number(t.pool.settings.threads);

/** @param {Histogram} now @param {Histogram} [then] @returns The samples between the two. */
function gained(now, then) {
  const counts = now.counts.map((count, i) => count - (then?.counts[i] ?? 0));
  return {counts, count: sum(counts), ms: now.sum_ms - (then?.sum_ms ?? 0)};
}

/** @param {ReturnType<gained>} samples @returns The mean, and the 99th percentile's bucket. */
function latency({counts, count, ms}) {
  if (count <= 0) return ['–', '–'];
  let seen = 0;
  const bound = latest.bounds_ms[counts.findIndex((n) => (seen += n) >= count * 0.99)];
  const p99 = bound ? `≤ ${duration(bound)}` : `> ${duration(Math.max(...latest.bounds_ms))}`;
  return [duration(ms / count), p99];
}

/** @param {Status} status Becomes the latest, and joins the history. */
function record(status) {
  const at = status.time_ms;
  const same = latest?.pid === status.pid && latest.uptime_ms <= status.uptime_ms;
  if (!same || at < latest.time_ms) [recent, tracks, firstPoll] = [[], [], at];
  latest = status;
  // A method that has gone and come back counts from zero again.
  const runs = new Map(status.methods.map((m) => [methodKey(m), sum(m.run.counts)]));
  for (const {methods} of recent) {
    for (const [key, then] of methods) {
      if ((runs.get(key) ?? -1) < sum(then.run.counts)) methods.delete(key);
    }
  }
  const last = recent.at(-1);
  const waits = /** @type {Map<string, {count: number, ms: number}>} */ (new Map());
  for (const method of last ? status.methods : []) {
    const {count, ms} = gained(method.wait, last?.methods.get(methodKey(method))?.wait);
    const total = waits.get(method.pool) ?? {count: 0, ms: 0};
    waits.set(method.pool, {count: total.count + count, ms: total.ms + ms});
  }
  const known = new Map(tracks.map((track) => [track.pool.name, track]));
  tracks = status.pools.map((pool) => {
    const track = known.get(pool.name) ?? {pool, points: [], refusedAt: 0, activeAt: 0};
    const refused = Math.max(0, pool.refused - track.pool.refused);
    const wait = waits.get(pool.name);
    const spell = status.exhaustions.find((e) => e.pool === pool.name);
    // After a pause in polling, new refusals may be old news.
    if (refused > 0 && last && at - last.at < SILENCE_MS) track.refusedAt = at;
    track.refusedAt = Math.max(track.refusedAt, spell?.last_ms ?? 0);
    if (pool.busy > 0 || pool.completed > track.pool.completed) track.activeAt = at;
    track.points = track.points.filter((point) => at - point.at <= HISTORY_MS);
    track.points.push({
      at, busy: pool.busy, threads: Number(pool.settings.threads), waiting: pool.waiting,
      queues: Number(pool.settings.queues), wait: wait ? wait.ms / wait.count : NaN,
      refused: last && at > last.at ? refused * 1000 / (at - last.at) : NaN,
    });
    return {...track, pool};
  });
  // Coarse ranks, so that pools do not trade places at every poll.
  const rank = (/** @type {Track} */ t) => [isRefusing(t), refusedLately(t), isFull(t),
    t.pool.side === 'provider', at - t.activeAt < 60000, true].indexOf(true);
  tracks.sort((a, b) => rank(a) - rank(b) || (a.pool.name < b.pool.name ? -1 : 1));
  const sought = new Set(matching(tracks, (t) => t.pool.name).slice(0, MOST_ROWS));
  for (const t of tracks.slice(MOST_ROWS)) if (!sought.has(t)) t.points = t.points.slice(-1);
  recent.push({at, methods: new Map(status.methods.map((m) => [methodKey(m), m]))});
  while (recent.length > 2 && at - recent[1].at >= WINDOW_MS) recent.shift();
}

/** @param {Pool} pool @returns {Holder | undefined} The method with most of its threads now. */
function holderOf(pool) {
  const calls = latest.running.filter((call) => call.pool === pool.name && call.thread !== 0);
  return calls.map((call) => ({...call, oldest_ms: call.age_ms,
    threads: calls.filter((c) => c.service === call.service && c.method === call.method).length,
  })).sort((a, b) => b.threads - a.threads)[0];
}

// ---- Elements

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const present = (/** @type {Child[]} */ children) =>
  /** @type {(Element | string)[]} */ (children.filter(Boolean));

/**
 * Makes an element, as in h('span.badge', {title: 'Why'}, 'text').
 * @param {string} selector @param {Record<string, string>} attributes @param {Child[]} children
 */
function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.').filter(Boolean);
  const element = tag === 'svg' || tag === 'path' ?
    document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

/**
 * Gives `parent` these children. It reuses the nodes that it has, matched by data-key or else by
 * order, so that focus, selected text, scrolling and open <details> survive a poll.
 * @param {Element} parent @param {Node[]} wanted
 */
function patch(parent, wanted) {
  const identity = (/** @type {Node} */ node) =>
    node.nodeName + (node instanceof Element ? node.getAttribute('data-key') : '');
  const spare = [...parent.childNodes];
  const nodes = wanted.map((node) => {
    const index = spare.findIndex((old) => identity(old) === identity(node));
    if (index < 0) return node;
    const [old] = spare.splice(index, 1);
    if (old instanceof Element && node instanceof Element) {
      for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
        const value = node.getAttribute(name);
        if (name === 'open' || value === old.getAttribute(name)) continue;
        if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      patch(old, [...node.childNodes]);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
    return old;
  });
  spare.forEach((old) => old.remove());
  const now = parent.childNodes;
  nodes.forEach((node, i) => now[i] === node || parent.insertBefore(node, now[i] ?? null));
}

const show = (/** @type {string} */ id, /** @type {Child[]} */ ...children) =>
  patch(byId(id), [...h('div', {}, ...children).childNodes]);
const badge = (tone = '', text = '') => h(`span.badge.${tone}`, {}, text);
// The JSON says "set aside" for a provider that the log calls ejected.
const stateBadge = (state = '') =>
  badge({up: 'good', down: 'bad'}[state] ?? 'warn', state === 'set aside' ? 'ejected' : state);
const nameOf = (/** @type {Named} */ {method, service}) =>
  h('span', {}, h('b', {}, method), ' ', h('small', {}, service));
const filterText = () => /** @type {HTMLInputElement} */ (byId('filter')).value.trim();
const empty = (/** @type {string} */ text) => h('p.empty', {}, text);
const unmatched = (/** @type {string} */ text) => filterText() ? 'Nothing matches.' : text;

/** @template T @param {T[]} items @param {(item: T) => string} text */
function matching(items, text) {
  const wanted = filterText().toLowerCase();
  return wanted ? items.filter((item) => text(item).toLowerCase().includes(wanted)) : items;
}

/**
 * @template T @param {string} list @param {T[]} items @param {number} length
 * @returns {[T[], Child]} The start of the list, and a button for more of it.
 */
function bounded(list, items, length) {
  const shown = items.slice(0, lengths.get(list) ?? length);
  const next = Math.min(items.length, shown.length * 4, MOST_ROWS);
  const text = `${whole(shown.length)} of ${whole(items.length)}`;
  const data = {'data-action': 'more', 'data-name': list, 'data-length': String(next)};
  if (next > shown.length) return [shown, h('button.more', data, `${text} · show more`)];
  return [shown, shown.length < items.length && empty(`${text}. The filter finds the others.`)];
}

/**
 * @template T @param {string} list @param {string[]} heads Those of numbers start with '#'.
 * @param {T[]} items @param {(item: T) => Child[]} cells @param {string} none
 */
function table(list, heads, items, cells, none, length = 8) {
  if (items.length === 0) return [empty(none)];
  const [shown, more] = bounded(list, items, length);
  const kind = (/** @type {number} */ i) => heads[i].startsWith('#') ? 'number' : '';
  return [h('div.scroll', {}, h('table', {},
    h('thead', {}, h('tr', {}, ...heads.map((head, i) =>
      h(`th.${kind(i)}`, {scope: 'col'}, head.replace('#', ''))))),
    h('tbody', {}, ...shown.map((item) =>
      h('tr', {}, ...cells(item).map((cell, i) => h(`td.${kind(i)}`, {}, cell))))))), more];
}

// ---- Views

const chartSpan = () => Math.min(Math.max(latest.time_ms - firstPoll, 30000), HISTORY_MS);

/**
 * @param {string} title @param {Point[]} points @param {keyof Point} field @param {string} tone
 * @param {(value: number) => string} format @param {keyof Point} [limit] Drawn as a dashed line.
 */
function chart(title, points, field, tone, format, limit) {
  const most = (/** @type {keyof Point} */ key) => Math.max(0, ...points.map((p) => p[key] || 0));
  const top = Math.max(most(field), limit ? most(limit) : 0, 1);
  const x = (/** @type {Point} */ p) => 100 - (latest.time_ms - p.at) * 100 / chartSpan();
  // A line breaks where the process did not answer.
  const path = (/** @type {keyof Point} */ key, closed = false) => {
    const runs = /** @type {Point[][]} */ ([]);
    points.filter((p) => p[key] >= 0).forEach((p, i, all) => {
      if (i === 0 || p.at - all[i - 1].at > SILENCE_MS) runs.push([]);
      runs[runs.length - 1].push(p);
    });
    return runs.map((run) => `M${run.map((p) => `${x(p)},${(100 - p[key] * 100 / top).toFixed(1)}`)
      .join('L')}${closed ? `V100H${x(run[0])}Z` : ''}`).join('');
  };
  const now = points[points.length - 1];
  return h(`figure.${tone}`, {'data-key': field},
    h('figcaption', {}, h('small', {}, title), h('b', {}, format(now[field])),
      limit && now[limit] >= 0 && h('small', {}, `of ${whole(now[limit])}`)),
    h('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      h('path.axis', {d: 'M0,100H100'}), h('path.area', {d: path(field, true)}),
      h('path.limit', {d: limit && most(limit) > 0 ? path(limit) : ''}),
      h('path.line', {d: path(field)})),
    h('small', {}, most(field) > 0 ? `peak ${format(most(field))}` : '\u00a0'));
}

/** @param {Track} track */
function poolView(track) {
  const {pool, points} = track;
  const tone = isRefusing(track) ? 'bad' : isFull(track) ? 'warn' : '';
  return h('article.card.pool', {'data-key': pool.name},
    h('div', {}, h('h3', {}, pool.name),
      h('small', {}, present([pool.settings.threadpool, `${whole(pool.completed)} done`,
        pool.refused > 0 && `${whole(pool.refused)} refused`]).join(' · ')),
      h('div.controls', {},
        h('button', {'data-action': 'resize', 'data-name': pool.name,
          'aria-label': `Resize ${pool.name}`}, 'Resize…'),
        tone && badge(tone, tone === 'bad' ? 'exhausted' : 'full'),
        Object.keys(pool.live).length > 0 && badge('plain', 'changed live'))),
    chart('Busy threads', points, 'busy', tone, whole, 'threads'),
    chart('Queue', points, 'waiting', tone && pool.waiting > 0 ? 'warn' : '', whole, 'queues'),
    chart('Mean wait', points, 'wait', '', duration),
    chart('Refused/s', points, 'refused', tone === 'bad' ? tone : '', brief));
}

/** @param {string} tone @param {string} title @param {Child[]} text @param {Child} [remedy] */
const finding = (tone, title, text, remedy) => h(`div.finding.${tone}`, {},
  h('div', {}, h('h3', {}, title), h('p', {}, ...text)), remedy);

/** @param {Track} track Of a pool that is refusing calls, is full, or refused some lately. */
function poolFinding(track) {
  const {pool, points} = track;
  const refusing = isRefusing(track);
  const over = !refusing && !isFull(track);
  // The list of running calls is cut short, so the record knows better who holds a large pool.
  const recorded = latest.exhaustions.find((e) => e.pool === pool.name)?.holders[0];
  const whollyListed = latest.running.length === latest.running_total && isFull(track);
  const holder = over || (refusing && !whollyListed) ? recorded : holderOf(pool) ?? recorded;
  const threads = holder && (over ? `held ${plural(holder.threads, 'thread')}` :
    `${isFull(track) ? 'holds' : 'just held'} ${whole(holder.threads)} of ` +
    plural(Number(pool.settings.threads), 'thread'));
  const who = holder ? [h('b', {}, holder.method), ` of ${holder.service} ${threads}, the oldest ` +
    `for ${duration(holder.oldest_ms)}. `] : [!over && `${plural(pool.busy, 'thread')} busy. `];
  if (over) {
    const ago = duration(latest.time_ms - track.refusedAt);
    return finding('plain', `${pool.name} has recovered`, [...who, `Last refusal ${ago} ago.`]);
  }
  const rate = points[points.length - 1].refused;
  const twice = Number(pool.settings.threads) * 2;
  const remedy = h('aside', {},
    h('button.primary', {'data-action': 'resize', 'data-name': pool.name}, 'Resize this pool…'),
    twice > 0 && h('code', {},
      `tandem pool set ${shellWord(location.host)} ${shellWord(pool.name)} threads=${twice}`));
  const effect = rate > 0 ? `Refusing ${brief(rate)} calls a second.` :
    `${plural(pool.waiting, 'call')} waiting.`;
  return finding(refusing ? 'bad.urgent' : 'warn',
    `${pool.name} is ${refusing ? 'exhausted' : 'full'}`, [...who, effect], remedy);
}

function findingsView() {
  const all = [
    ...tracks.filter((t) => isRefusing(t) || isFull(t)).map(poolFinding),
    ...latest.registries.filter((r) => !r.connected).map((r) => finding('warn',
      `${r.address} is unavailable`,
      ['Calls go on among the providers and consumers already known.'])),
    ...latest.consumers.flatMap((c) => {
      // Those that are up come last, so a list that was cut short may hide them.
      if (c.providers.length === c.providers_total && c.providers.every((p) => p.state !== 'up')) {
        return [finding('bad', `No provider of ${c.service} is up`,
          [`${c.address} lists ${plural(c.providers_total, 'provider')}.`])];
      }
      return c.stale ? [finding('warn', `The providers of ${c.service} are stale`,
        ['The registry lists none, so calls go to the last that were known.'])] : [];
    }),
    ...latest.notes.map((note) => finding('warn', 'Configuration', [note])),
  ];
  const past = tracks.filter((t) => refusedLately(t) && !isRefusing(t) && !isFull(t));
  if (all.length === 0) all.push(finding('good', 'Every pool has room', []));
  return bounded('findings', [...all, ...past.map(poolFinding)], 5).flat();
}

function methodsView() {
  const seconds = (latest.time_ms - recent[0].at) / 1000;
  const rate = (/** @type {number} */ count, tone = '') =>
    h(`span.${count > 0 ? tone : ''}`, {}, brief(count / seconds));
  const failures = (/** @type {Method | undefined} */ m) => Object.entries(
    {...m?.ended, OK: 0, expired: m?.expired ?? 0, unreadable: m?.unreadable ?? 0})
    .filter(([, count]) => count > 0);
  const failed = (/** @type {Method | undefined} */ m) => sum(failures(m).map(([, n]) => n));
  const rows = matching(latest.methods, methodKey).map((m) => {
    const then = recent[0].methods.get(methodKey(m));
    const run = gained(m.run, then?.run);
    // Those that keep a thread busy come first; then the order is by name, and so holds still.
    const load = Math.max(run.ms / (seconds * 1000) || 0, m.in_progress / 2);
    return {m, then, run, rank: (m.side === 'provider' ? 0 : 3) + (load > 1 ? 0 : load ? 1 : 2)};
  }).sort((a, b) => a.rank - b.rank || (methodKey(a.m) < methodKey(b.m) ? -1 : 1));
  return table('methods', ['Method', 'Runs on', '#Running', '#Calls/s', '#Errors/s', '#Refused/s',
    '#Mean wait', '#p99', '#Mean run', '#p99'], rows, ({m, then, run}) => [
    h('div', {}, nameOf(m), failed(m) > 0 && h('p', {}, h('small', {}, 'Since the start: ',
      failures(m).map(([code, count]) => `${whole(count)} ${code}`).join(', ')))),
    m.side === 'provider' ? m.pool || 'an I/O thread' : badge('plain', 'outgoing'),
    whole(m.in_progress), rate(run.count), rate(failed(m) - failed(then), 'warn'),
    m.side === 'provider' ? rate(m.refused - (then?.refused ?? 0), 'bad') : '–',
    ...latency(gained(m.wait, then?.wait)), ...latency(run),
  ], unmatched('No method has been called yet.'), 12);
}

function consumersView() {
  const [shown, more] = bounded('consumers', matching(latest.consumers,
    (c) => [c.service, c.address, ...c.providers.map((p) => p.address)].join('\n')), 8);
  return [...shown.map((c) => {
    const key = `providers ${c.service} ${c.address}`;
    const out = c.providers.filter((p) => p.state !== 'up').length;
    const providers = matching(c.providers, (p) => `${c.service}\n${c.address}\n${p.address}`);
    return h('details', {'data-key': key, ...(out > 0 || shown.length <= 3 ? {open: ''} : {})},
      h('summary', {title: c.address}, h('b', {}, c.service),
        h('small', {}, plural(c.providers_total, 'provider')),
        out > 0 && badge('warn', `${out} not up`), c.stale && badge('warn', 'stale')),
      ...table(key, ['Address', 'State', '#Weight', '#In flight'], providers, (p) => [
        p.address, stateBadge(p.state), whole(p.weight),
        whole(p.active)], `${c.address} lists no provider.`));
  }), more, shown.length === 0 && empty(unmatched('This process refers to no service.'))];
}

function settingsView() {
  const live = latest.pools.filter((pool) => Object.keys(pool.live).length > 0);
  const groups = [
    {kind: 'application', service: latest.application, address: '', settings: latest.settings},
    ...live.map((pool) => ({kind: 'pool', service: pool.name, address: '', settings:
      Object.entries(pool.live).map(([key, value]) => ({key, value, origin: 'live change'}))})),
    ...latest.exports.map((e) => ({kind: 'export', ...e})),
    ...latest.consumers.map((c) => ({kind: 'consumer', ...c})),
  ].map((g) => ({...g, settings: matching(g.settings, (s) => `${g.service} ${s.key}`)}));
  const [shown, more] = bounded('settings', groups.filter((g) => g.settings.length > 0), 12);
  return [...shown.map((g) => {
    const key = `${g.kind} ${g.service} ${g.address}`;
    g.settings.sort((a, b) => Number(a.origin === 'default') - Number(b.origin === 'default'));
    return h('details', {'data-key': key, ...(g.address ? {} : {open: ''})},
      h('summary', {}, h('b', {}, g.service), badge('plain', g.kind), h('small', {}, g.address)),
      ...table(key, ['Key', 'Value', 'From'], g.settings, (s) => [h('code', {}, s.key),
        h('code', {}, s.value), h(s.origin === 'default' ? 'span.soft' : 'span', {}, s.origin),
      ], '', 40));
  }), more, shown.length === 0 && empty(unmatched('Nothing is set.'))];
}

function render(s = latest) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  document.title = `${tracks.some(isRefusing) ? 'Exhausted · ' : ''}${s.application} · Tandem`;
  byId('main').hidden = false;
  byId('toggle').dataset.action = s.online ? 'offline' : 'online';
  show('toggle', s.online ? 'Go offline…' : 'Go online');
  show('application', s.application);
  show('state', s.stopping ? badge('warn', 'stopping') :
    s.online ? badge('good', 'online') : badge('warn', 'offline'));
  show('process', `pid ${s.pid} · up ${duration(s.uptime_ms)}`);
  show('findings', ...findingsView());
  const notable = tracks.filter((t) => t.pool.side === 'provider' || refusedLately(t) || isFull(t));
  const [pools, more] = bounded('pools', matching(tracks, (t) => t.pool.name),
    Math.min(Math.max(notable.length, 2), 6));
  show('span', `the last ${duration(chartSpan())}`);
  show('pools', ...pools.map(poolView), more, pools.length === 0 &&
    h('div.card', {}, empty(unmatched('Pools come with the first export or consumer.'))));
  show('window', recent.length > 1 && `the last ${duration(s.time_ms - recent[0].at)}`);
  show('methods', ...methodsView());
  show('running-total', s.running_total > 0 && `${plural(s.running_total, 'call')}, oldest first`);
  show('running', ...table('running', ['Method', 'Pool', '#Thread', '#Age'],
    matching(s.running, (c) => `${c.service} ${c.method} ${c.pool}`),
    (c) => [nameOf(c), c.pool, c.thread ? String(c.thread) : 'none', duration(c.age_ms)],
    unmatched('No call is running at this moment.'), 5));
  show('exhaustions', ...table('exhaustions', ['Pool', 'Held by', '#Began', '#Lasted'],
    s.exhaustions, (e) => [e.pool,
      h('div', {}, ...e.holders.map((holder) => h('div', {}, nameOf(holder), h('p.soft', {},
        `${plural(holder.threads, 'thread')}, the oldest for ${duration(holder.oldest_ms)}`)))),
      h('span', {title: clock(e.first_ms)}, `${duration(s.time_ms - e.first_ms)} ago`),
      e.last_ms - e.first_ms < 1000 ? '< 1 s' : duration(e.last_ms - e.first_ms)],
    'No pool has refused a call.', 4));
  show('consumers', ...consumersView());
  show('exports', ...table('exports', ['Export', 'Address', '#Registry'],
    matching(s.exports, (e) => `${e.service}\n${e.address}`), (e) => [h('b', {}, e.service),
      e.address, e.registered ? badge('good', 'listed') : badge('plain', 'not listed')],
    unmatched('This process exports no service.')));
  show('ports', ...table('ports', ['Port', '#Connections'],
    [...s.ports, {address: 'Outgoing, to providers', connections: s.consumer_connections}],
    (port) => [port.address, whole(port.connections)], ''));
  show('registries', ...table('registries', ['Registry', '#State'], s.registries,
    (r) => [r.address, r.connected ? badge('good', 'connected') : badge('bad', 'unavailable')],
    'No registry is in use.'));
  show('settings', ...settingsView());
  // A node that changed places has lost the focus.
  if (focused !== document.activeElement) focused?.focus({preventScroll: true});
}

// ---- Talking to the process

const dialog = (/** @type {string} */ id) => /** @type {HTMLDialogElement} */ (byId(id));
const field = (/** @type {string} */ name) =>
  /** @type {HTMLInputElement} */ (document.querySelector(`dialog [name=${name}]`));
const reason = (/** @type {any} */ error) => error.name === 'AbortError' ? '' : error.message;

/** @param {string} path @param {object} [body] Makes it a POST. */
function request(path, body) {
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), body ? CHANGE_MS : SILENCE_MS);
  return fetch(path, {
    method: body ? 'POST' : 'GET', body: JSON.stringify(body), signal: timeout.signal,
    headers: {'Content-Type': 'application/json', ...(token && {Authorization: `Bearer ${token}`})},
  });
}

/**
 * Shows a dialog until it is cancelled or `submit` succeeds, and says whether that did.
 * @param {string} id @param {(form: HTMLFormElement) => unknown} submit @returns {Promise<boolean>}
 */
function ask(id, submit, complaint = '') {
  const box = dialog(id);
  const form = /** @type {HTMLFormElement} */ (box.querySelector('form'));
  const error = /** @type {Element} */ (box.querySelector('.error'));
  error.textContent = complaint;
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(form, async () => {
      await submit(form);
      box.close('done');
    }, (why) => box.open ? error.textContent = why : toast('bad', why));
  };
  box.returnValue = '';
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener('close', () => resolve(box.returnValue === 'done'), {once: true}));
}

/** @param {Element} control @param {() => Promise<void>} work @param {(why: string) => *} fail */
async function whileBusy(control, work, fail = (why) => toast('bad', why)) {
  if (control.hasAttribute('aria-busy')) return;
  control.setAttribute('aria-busy', 'true');
  await work().catch((error) => fail(reason(error)));
  control.removeAttribute('aria-busy');
}

const askToken = () => ask('token', (form) => {
  sessionStorage.setItem('token', token = field('token').value.trim());
  form.reset();
}, token && 'That token was not accepted.');

/** @param {string} tone @param {string} text */
function toast(tone, text) {
  byId('toast').className = tone;
  show('toast', text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show('toast'), tone === 'bad' ? 20000 : 4000);
}

/** @param {string} path @param {object} body @param {string} done @throws If it is not made. */
async function change(path, body, done) {
  const send = () => request(path, body).catch(() => {
    throw new Error('The process did not answer. The change may or may not have been made.');
  });
  let response = await send();
  while (response.status === 401 && await askToken()) response = await send();
  if (!response.ok) throw new Error((await response.json()).error);
  toast('good', done);
}

/** @param {string} name A pool's. The form is filled once, here, and no poll touches it. */
function resize(name) {
  const pool = latest.pools.find((p) => p.name === name);
  if (!pool) return;
  const keys = ['threadpool', 'threads', 'queues', 'corethreads'];
  const types = new Set(['fixed', 'cached', 'limited', 'eager', 'adaptive', 'priority',
    pool.settings.threadpool]);
  field('threadpool').replaceChildren(...[...types].map((type) => h('option', {}, type)));
  keys.forEach((key) => field(key).value = pool.settings[key] ?? '');
  show('resize-name', name);
  const set = (/** @type {string[]} */ pairs, /** @type {string} */ done) =>
    change('api/pool', {name, settings: pairs.join('&')}, done);
  byId('undo').hidden = Object.keys(pool.live).length === 0;
  byId('undo').onclick = () => {
    dialog('resize').close();
    whileBusy(byId('undo'), () =>
      set(Object.keys(pool.live).map((key) => `${key}=`), `${name} is as configured again.`));
  };
  ask('resize', () => {
    // A value that is sent outranks the configuration from then on, so only changes are.
    const pairs = keys.filter((key) => field(key).value !== pool.settings[key])
      .map((key) => `${key}=${field(key).value}`);
    return pairs.length > 0 && set(pairs, `${name} now has ${pairs.join(', ')}.`);
  });
  field('threads').select();
}

/** @type {Record<string, (button: HTMLElement) => unknown>} */
const actions = {
  close: (button) => button.closest('dialog')?.close(),
  resize: (button) => resize(button.dataset.name ?? ''),
  refresh: (button) =>
    whileBusy(button, () => change('api/refresh', {}, 'The configuration is up to date.')),
  online: (button) => whileBusy(button, () => change('api/online', {}, 'The process is online.')),
  offline: () => ask('offline', () => change('api/offline', {}, 'The process is offline.')),
  token: async () => await askToken() && poll(),
  more: (button) => {
    lengths.set(button.dataset.name ?? '', Number(button.dataset.length));
    render();
  },
};

/** @param {string} state @param {Child[]} why The reason that the figures stand still. */
function freeze(state, ...why) {
  document.title = `${state} · ${latest?.application ?? 'Tandem'}`;
  byId('main').classList.add('frozen');
  show('state', badge('bad', state.toLowerCase()));
  show('trouble', ...why, latest && ` The figures below are from ${clock(latest.time_ms)}.`);
}

async function poll() {
  try {
    const response = await request('api/status');
    if (response.status === 401) {  // Polling rests until there is another token.
      freeze('Locked', 'The status needs the admin token.',
        h('button', {'data-action': 'token'}, 'Enter it…'));
      if (await askToken()) poll();
      return;
    }
    const body = await response.json();
    if (!response.ok) throw new Error(body.error);
    record(body);
    render();
    byId('main').classList.remove('frozen');
    show('trouble');
  } catch (error) {
    const why = reason(error) || `silent for ${duration(SILENCE_MS)}`;
    freeze('Not answering', h('b', {}, 'The process is not answering'), ` (${why}).`);
  }
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, POLL_MS);
}

document.addEventListener('click', ({target}) => {
  const button = target instanceof Element && target.closest('[data-action]');
  if (button instanceof HTMLElement) actions[button.dataset.action ?? ''](button);
});
byId('filter').addEventListener('input', () => latest && render());
poll();
