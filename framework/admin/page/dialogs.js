// Dialogs, the toast, and controls that wait for the process.

import {setToken, token} from './api.js';
import {byId, show} from './dom.js';

let toastTimer = 0;

export const dialog = (/** @type {string} */ id) => /** @type {HTMLDialogElement} */ (byId(id));
export const field = (/** @type {string} */ name) =>
  /** @type {HTMLInputElement} */ (document.querySelector(`dialog [name=${name}]`));

/** @param {string} tone @param {string} text */
export function toast(tone, text) {
  byId('toast').className = tone;
  show('toast', text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show('toast'), tone === 'good' ? 6000 : 20000);
}

/**
 * Does `work`, unless the control is still busy. An error goes to the open dialog that has the
 * control, or else to the toast.
 * @param {Element} control @param {() => unknown} work
 */
export async function whileBusy(control, work) {
  if (control.hasAttribute('aria-busy')) return;
  control.setAttribute('aria-busy', 'true');
  try {
    await work();
  } catch (error) {
    const {message} = /** @type {Error} */ (error);
    const place = control.closest('dialog[open]')?.querySelector('.error');
    if (place) place.textContent = message;
    else toast('bad', message);
  }
  control.removeAttribute('aria-busy');
}

/**
 * Shows a dialog until it is cancelled or `submit` succeeds, and says whether that did.
 * @param {string} id @param {(form: HTMLFormElement) => unknown} submit @returns {Promise<boolean>}
 */
export function ask(id, submit, complaint = '') {
  const box = dialog(id);
  const form = /** @type {HTMLFormElement} */ (box.querySelector('form'));
  /** @type {Element} */ (box.querySelector('.error')).textContent = complaint;
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(form, async () => {
      await submit(form);
      box.close('done');
    });
  };
  box.returnValue = '';
  box.showModal();
  return new Promise((resolve) =>
    box.addEventListener('close', () => resolve(box.returnValue === 'done'), {once: true}));
}

export const askToken = () => ask('token', (form) => {
  setToken(field('token').value.trim());
  form.reset();
}, token() && 'That token was not accepted.');
