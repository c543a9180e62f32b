// What the process is made of: its providers, exports, ports, registries and settings.

import {badge, bounded, empty, h, matching, show, table, unmatched} from './dom.js';
import {plural, whole} from './format.js';

/** @typedef {import('./api.js').Status} Status */

// The JSON says "set aside" for a provider that the log calls ejected.
const providerBadge = (state = '') =>
  badge({up: 'good', down: 'bad'}[state] ?? 'warn', state === 'set aside' ? 'ejected' : state);

const listingBadge = (listing = '') =>
  badge({'listed': 'good', 'not listed': 'plain'}[listing] ?? 'warn',
    listing === 'not yet withdrawn' ? `offline, ${listing}` : listing);

/** @param {Status} status @returns As "offline", or "offline, not yet withdrawn". */
export function stateOf({stopping, online, exports}) {
  const [state, lag] = online ? ['online', 'not yet listed'] : ['offline', 'not yet withdrawn'];
  if (stopping) return 'stopping';
  return exports.some((e) => e.listing === lag) ? `${state}, ${lag}` : state;
}

/** @param {Status} status */
function consumersView({consumers}) {
  const [shown, more] = bounded('consumers', matching(consumers,
    (c) => [c.service, c.address, ...c.providers.map((p) => p.address)].join('\n')), 8);
  return [...shown.map((c) => {
    const key = `providers ${c.service} ${c.address}`;
    const out = c.providers.filter((p) => p.state !== 'up').length;
    const providers = matching(c.providers, (p) => `${c.service}\n${c.address}\n${p.address}`);
    return h('details', {'data-key': key, ...(out > 0 || shown.length <= 3 ? {open: ''} : {})},
      h('summary', {title: c.address}, h('b', {}, c.service),
        h('small', {}, plural(c.providers_total, 'provider')),
        out > 0 && badge('warn', `${out} not up`), c.stale && badge('warn', 'stale')),
      ...table(key, ['Address', 'State', '#Weight', '#In flight'], providers,
        (p) => [p.address, providerBadge(p.state), whole(p.weight), whole(p.active)],
        `${c.address} lists no provider.`));
  }), more, shown.length === 0 && empty(unmatched('This process refers to no service.'))];
}

/** @param {Status} status */
function settingsView({application, settings, pools, exports, consumers}) {
  const groups = [
    {kind: 'application', service: application, address: '', settings},
    ...pools.map(({name, live, configured}) => ({kind: 'pool', service: name, address: '',
      settings: Object.entries(live).map(([key, value]) =>
        ({key, value, origin: `live change, outranks ${configured[key] || 'the default'}`}))})),
    ...exports.map((e) => ({kind: 'export', ...e})),
    ...consumers.map((c) => ({kind: 'consumer', ...c})),
  ].map((g) => ({...g, settings: matching(g.settings, (s) => `${g.service} ${s.key}`)}));
  const [shown, more] = bounded('settings', groups.filter((g) => g.settings.length > 0), 12);
  return [...shown.map((g) => {
    const key = `${g.kind} ${g.service} ${g.address}`;
    g.settings.sort((a, b) => Number(a.origin === 'default') - Number(b.origin === 'default'));
    return h('details', {'data-key': key, ...(g.address ? {} : {open: ''})},
      h('summary', {}, h('b', {}, g.service), badge('plain', g.kind), h('small', {}, g.address)),
      ...table(key, ['Key', 'Value', 'From'], g.settings, (s) => [h('code', {}, s.key),
        h('code', {}, s.value), h(s.origin === 'default' ? 'span.soft' : 'span', {}, s.origin),
      ], '', {length: 40}));
  }), more, shown.length === 0 && empty(unmatched('Nothing is set.'))];
}

/** @param {Status} status */
export function showInventory(status) {
  show('consumers', ...consumersView(status));
  show('exports', ...table('exports', ['Export', 'Address', '#Registry'],
    matching(status.exports, (e) => `${e.service}\n${e.address}`),
    (e) => [h('b', {}, e.service), e.address, listingBadge(e.listing)],
    unmatched('This process exports no service.')));
  const outgoing = {address: 'Outgoing, to providers', connections: status.consumer_connections};
  show('ports', ...table('ports', ['Port', '#Connections'], [...status.ports, outgoing],
    (port) => [port.address, whole(port.connections)], ''));
  show('registries', ...table('registries', ['Registry', '#State'], status.registries,
    (r) => [r.address, r.connected ? badge('good', 'connected') : badge('bad', 'unavailable')],
    'No registry is in use.'));
  show('settings', ...settingsView(status));
}
