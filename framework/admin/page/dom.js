// Elements, lists and tables. Text only ever enters the page as text nodes and attribute values.

import {whole} from './format.js';

/** @typedef {Element | string | false | undefined} Child */

const MOST_ROWS = 200;  // of any list
const SVG = ['svg', 'path', 'rect', 'title'];

const /** @type {Map<string, number>} */ lengths = new Map();  // of lists that were made longer

export const byId = (/** @type {string} */ id) =>
  /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element, as in h('span.badge', {title: 'Why'}, 'text').
 * @param {string} selector @param {Record<string, string>} attributes @param {Child[]} children
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.').filter(Boolean);
  const element = SVG.includes(tag) ?
    document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(.../** @type {(Element | string)[]} */ (children.filter(Boolean)));
  return element;
}

/** @param {Node} node A button is never reused for another action, or for another pool. */
const identity = (node) => node instanceof Element ?
  [node.nodeName, ...['key', 'action', 'name'].map((name) => node.getAttribute(`data-${name}`))]
    .join('\n') : node.nodeName;

/**
 * Gives `parent` these children. It reuses the nodes that it has, matched by identity and then by
 * order, so that focus, selected text, scrolling and open <details> survive a poll.
 * @param {Element} parent @param {Node[]} wanted
 */
function patch(parent, wanted) {
  const spare = [...parent.childNodes].map((node) => ({node, id: identity(node)}));
  const nodes = wanted.map((node) => {
    const id = identity(node);
    const index = spare.findIndex((old) => old.id === id);
    if (index < 0) return node;
    const old = spare.splice(index, 1)[0].node;
    if (old instanceof Element && node instanceof Element) {
      for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
        const value = node.getAttribute(name);
        if (name === 'open' || name === 'aria-busy' || value === old.getAttribute(name)) continue;
        if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      patch(old, [...node.childNodes]);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
    return old;
  });
  spare.forEach((old) => old.node.remove());
  const now = parent.childNodes;
  nodes.forEach((node, i) => now[i] === node || parent.insertBefore(node, now[i] ?? null));
}

/** @param {string} id Of the element that gets the children. @param {Child[]} children */
export function show(id, ...children) {
  const focused = document.activeElement;
  patch(byId(id), [...h('div', {}, ...children).childNodes]);
  // A node that changed places gets the focus back. One that has gone leaves it to its section.
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    (focused.isConnected ? focused : byId(id).closest('section'))?.focus({preventScroll: true});
  }
}

/**
 * @param {string} kind Its classes. @param {string} action One of app.js's.
 * @param {string} name What it acts on. @param {Child} text
 * @param {Record<string, string>} attributes
 */
export const button = (kind, action, name, text, attributes = {}) =>
  h(`button.${kind}`, {'data-action': action, 'data-name': name, ...attributes}, text);
export const badge = (tone = '', text = '') => h(`span.badge.${tone}`, {}, text);
export const empty = (/** @type {string} */ text) => h('p.empty', {}, text);
export const nameOf = (/** @type {import('./api.js').Named} */ {method, service}) =>
  h('span', {}, h('b', {}, method), ' ', h('small', {}, service));

/** @param {string} text To copy. A click or the Tab key selects all of it. */
export const copyable = (text) => h('code.copyable', {tabindex: '0'}, text);

/**
 * A card at the top of the page.
 * @param {string} tone @param {string} key @param {string} title @param {Child[]} lines
 * @param {Child[]} controls
 */
export const notice = (tone, key, title, lines, ...controls) =>
  h(`div.notice.${tone}`, {'data-key': key}, h('div', {}, h('h3', {}, title), ...lines),
    controls.some(Boolean) && h('aside', {}, ...controls));

const filterText = () => /** @type {HTMLInputElement} */ (byId('filter')).value.trim();
export const unmatched = (/** @type {string} */ text) => filterText() ? 'Nothing matches.' : text;

/** @template T @param {T[]} items @param {(item: T) => string} text */
export function matching(items, text) {
  const wanted = filterText().toLowerCase();
  return wanted ? items.filter((item) => text(item).toLowerCase().includes(wanted)) : items;
}

export const lengthen = (/** @type {string} */ list, length = MOST_ROWS) =>
  lengths.set(list, length);

/**
 * @template T @param {string} list @param {T[]} items @param {number} length
 * @returns {[T[], Child]} The start of the list, and a button for more of it.
 */
export function bounded(list, items, length) {
  const shown = items.slice(0, lengths.get(list) ?? length);
  const next = Math.min(shown.length * 4, MOST_ROWS);
  const text = `${whole(shown.length)} of ${whole(items.length)}`;
  if (shown.length === items.length) return [shown, false];
  return [shown, next > shown.length ?
    button('link.more', 'more', list, `${text} · show more`, {'data-length': String(next)}) :
    empty(`${text}. The filter finds the others.`)];
}

/**
 * On a narrow screen, a table of over three columns has a block for each row.
 * @template T @param {string} list @param {string[]} heads Those of numbers start with '#'.
 * @param {T[]} items @param {(item: T) => Child[]} cells @param {string} none
 * @param {{length?: number, key?: (item: T) => string, below?: (item: T) => Child}} options
 *   A row with a control needs a `key`. What is `below` a row spans the table.
 */
export function table(list, heads, items, cells, none, {length = 8, key, below} = {}) {
  if (items.length === 0) return [empty(none)];
  const [shown, more] = bounded(list, items, length);
  const kinds = heads.map((head) => head.startsWith('#') ? 'number' : '');
  const labels = heads.map((head) => head.replace('#', ''));
  const rows = (/** @type {T} */ item) => {
    const extra = below?.(item);
    const id = key?.(item) ?? '';
    return [
      h('tr', {'data-key': id},
        ...cells(item).map((cell, i) => h(`td.${kinds[i]}`, {'data-label': labels[i]}, cell))),
      extra && h('tr.below', {'data-key': `below ${id}`},
        h('td', {colspan: String(heads.length)}, extra))];
  };
  return [h('div.scroll', {}, h(heads.length > 3 ? 'table.wide' : 'table', {},
    h('thead', {}, h('tr', {}, ...labels.map((text, i) =>
      h(`th.${kinds[i]}`, {scope: 'col'}, text)))),
    h('tbody', {}, ...shown.flatMap(rows)))), more];
}
