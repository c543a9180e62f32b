// Numbers, times and settings in words.

export const sum = (/** @type {number[]} */ values) => values.reduce((a, b) => a + b, 0);
export const whole = (/** @type {number} */ n) => Math.round(n).toLocaleString('en');
export const brief = (/** @type {number} */ n) =>
  !Number.isFinite(n) ? '–' : n >= 100 ? whole(n) : String(Number(n.toPrecision(2)));
export const plural = (n = 0, noun = '') => `${whole(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sentence = (/** @type {string} */ text) => text.replace(/[^.]$/, '$&.');
export const shellWord = (/** @type {string} */ word) =>
  /^[\w.:/-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`;

/** @param {Record<string, string>} values @returns As "threads=64, queues=9". */
export const assignments = (values) =>
  Object.entries(values).map(([key, value]) => value ? `${key}=${value}` : `${key} not set`)
    .join(', ');

/** @param {number} ms */
export function duration(ms) {
  if (!Number.isFinite(ms)) return '–';
  if (ms === 0) return '0';
  /** @type {[number, string][]} */
  const units = [[864e5, 'd'], [36e5, 'h'], [6e4, 'min'], [1e3, 's'], [1, 'ms']];
  const [size, name] = units.find(([size]) => ms >= size) ?? [1e-3, 'µs'];
  return `${brief(ms / size)}\u00a0${name}`;
}

/** @param {number} ms @returns In its two largest units, as "4 min 20 s". */
export function elapsed(ms) {
  const counts = [ms / 864e5, ms / 36e5 % 24, ms / 6e4 % 60, ms / 1e3 % 60].map(Math.floor);
  const first = counts.findIndex((count) => count > 0);
  if (first < 0) return 'under 1\u00a0s';
  return ['d', 'h', 'min', 's'].map((unit, i) => counts[i] && `${counts[i]}\u00a0${unit}`)
    .slice(first, first + 2).filter(Boolean).join(' ');
}

const TIME = new Intl.DateTimeFormat('en-GB', {timeStyle: 'medium'});
const DATE = new Intl.DateTimeFormat('en-GB', {day: 'numeric', month: 'short'});
const ZONE = new Intl.DateTimeFormat('en-GB', {timeZoneName: 'short'});

export const time = (/** @type {number} */ ms) => TIME.format(ms);
export const zone = (/** @type {number} */ ms) => ZONE.formatToParts(ms).at(-1)?.value;

/** @param {number} ms @returns The browser's time, with its zone, and the date unless today. */
export function clock(ms) {
  const today = new Date(ms).toDateString() === new Date().toDateString();
  return `${today ? '' : `${DATE.format(ms)} `}${time(ms)}\u00a0${zone(ms)}`;
}
