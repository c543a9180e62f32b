// What the process says of its health and its incidents. It has judged them; this only shows them.

import {poolOf} from './api.js';
import {badge, bounded, button, byId, copyable, empty, h, matching, nameOf, notice, show, unmatched}
  from './dom.js';
import {clock, duration, elapsed, plural, sentence, shellWord, sum, whole} from './format.js';

/** @typedef {import('./api.js').Status} Status @typedef {import('./api.js').Incident} Incident */

export const TONES = {ok: 'good', idle: 'plain', warning: 'warn', critical: 'bad'};
const RECENT_MS = 864e5;  // how long an incident may stay at the top after its end

const lengthOf = (/** @type {Incident} */ i) => i.end_ms - i.start_ms;
const callsHit = (/** @type {Incident} */ i) => sum(Object.values(i.counts));
const detailsLink = (/** @type {Incident} */ i) =>
  button('link', 'incident', String(i.id), 'Details', {'aria-label': `Details: ${i.title}`});

/** @param {Status} status @param {Incident} i */
const when = (status, i) => i.ongoing ?
  `Since ${clock(i.start_ms)}, for ${elapsed(status.time_ms - i.start_ms)}` :
  `From ${clock(i.start_ms)}, for ${elapsed(lengthOf(i))} · ` +
    `ended ${elapsed(status.time_ms - i.end_ms)} ago`;

/** @param {import('./api.js').Pool} pool */
function remedy({name, settings, changeable, limits_known}) {
  const key = changeable.includes('threads') ? 'threads' : 'queues';
  const twice = limits_known ? Number(settings[key]) * 2 : 0;
  return [button('primary', 'resize', name, 'Resize this pool…'), twice > 0 &&
    copyable(`tandem pool set ${shellWord(location.host)} ${shellWord(name)} ${key}=${twice}`)];
}

/** @param {Status} status @param {import('./api.js').Finding} finding @param {boolean} first */
function findingView(status, finding, first) {
  const incident = status.incidents.find((i) => i.id === finding.incident);
  const pool = poolOf(status, finding.pool);
  return notice(`finding.${TONES[finding.level]}.${first ? 'first' : ''}`,
    `${finding.incident || finding.title} ${finding.pool}`, finding.title,
    [finding.text && h('p', {}, sentence(finding.text)),
      incident && h('p.soft', {}, when(status, incident), ' · ', detailsLink(incident))],
    ...(pool?.changeable.length ? remedy(pool) : []));
}

/** @param {Status} status @returns Of those that are over, the latest and the worst. */
function recentIncidents(status) {
  const past = status.incidents.filter((i) => !i.ongoing && status.time_ms - i.end_ms < RECENT_MS);
  const most = (/** @type {(i: Incident) => number} */ measure) =>
    [...past].sort((a, b) => measure(b) - measure(a))[0];
  const chosen = [...new Set([most(callsHit), most(lengthOf), ...past])].slice(0, 3);
  return past.filter((i) => chosen.includes(i));
}

/** @param {Status} status */
export function showHealth(status) {
  const [findings, more] = bounded('findings', status.health.findings, 4);
  show('findings', ...findings.map((finding, i) => findingView(status, finding, i === 0)), more);
  show('past', ...recentIncidents(status).map((i) => notice('past', String(i.id),
    `Earlier: ${i.title}`, [h('p', {}, sentence(i.summary)),
      h('p.soft', {}, when(status, i), ' · ', detailsLink(i))])));
}

/** @param {import('./api.js').Blame} blame */
const culprit = (blame) => h('span', {}, nameOf(blame), blame.provider && ' at ',
  blame.provider && h('b', {}, blame.provider));

/** @param {import('./api.js').Blame} blame */
const blameView = (blame) => h('li', {},
  h('b.number', {}, blame.share < 0.005 ? '<1%' : `${whole(blame.share * 100)}%`),
  h('svg.share', {'aria-hidden': 'true'}, h('rect', {width: `${blame.share * 100}%`})),
  h('div', {}, culprit(blame), blame.most_threads > 0 && h('p.soft', {},
    `${duration(blame.thread_ms)} on up to ${plural(blame.most_threads, 'thread')}, ` +
    `the oldest call ${duration(blame.oldest_ms)}`)));

/** @param {Status} status @param {Incident} incident @param {boolean} open */
function incidentView(status, incident, open) {
  const counts = Object.entries(incident.counts).filter(([, count]) => count > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([name, count]) => `${whole(count)} ${name.replace('_', ' ')}`).join(', ');
  const {downstream} = incident;
  const waited = downstream ? h('span', {}, culprit(downstream),
    `, ${whole(downstream.share * 100)}% of ${incident.blame_by}`) : '';
  const facts = [['Calls', counts], ['Cause', incident.cause], ['Waiting for', waited],
    ['Advice', incident.advice], ['Ended', incident.ongoing ? '' : clock(incident.end_ms)]]
    .filter(([, text]) => text);
  const [leader] = incident.blame;
  const id = `incident-${incident.id}`;
  return h('details.incident', {id, 'data-key': `${id} ${incident.start_ms}`,
    ...(open && {open: ''})},
    h('summary', {}, h('b', {}, incident.title), incident.ongoing && badge('bad', 'ongoing'),
      h('small', {}, when(status, incident)), leader && h('span.leader', {}, culprit(leader))),
    h('div', {},
      h('dl', {}, ...facts.flatMap(([name, text]) => [h('dt', {}, name), h('dd', {}, text)])),
      incident.blame.length > 0 && h('div', {}, h('small', {}, `Blame, by ${incident.blame_by}`),
        h('ol.blame', {}, ...incident.blame.map(blameView)))));
}

/** @param {Status} status */
export function showIncidents(status) {
  const [shown, more] = bounded('incidents', matching(status.incidents, (i) =>
    [i.title, ...[...i.blame, i.downstream].flatMap((b) => [b?.service, b?.method, b?.provider])]
      .join('\n')), 6);
  show('incidents', ...shown.map((incident, i) => incidentView(status, incident, i === 0)), more,
    shown.length === 0 && empty(unmatched(`None since the start, at ${clock(status.start_ms)}.`)));
}

/** @param {string} id Of an incident that is listed. Opens it, and moves there. */
export function revealIncident(id) {
  const details = /** @type {HTMLDetailsElement} */ (byId(`incident-${id}`));
  details.open = true;
  details.scrollIntoView({block: 'center'});
  details.querySelector('summary')?.focus();
}
