// Requests to the server, and the line that says what went wrong.

import { button, html, show } from "zwijn/dom.js";

const GONE = "The server does not answer. Is zwijn serve still running?";

export const trouble = html("div", { class: "trouble", role: "alert" });

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer @param {string} [field] of the form */
  constructor(message, status, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** @type {(text: string) => string} */
export function asSentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

/** @type {(path: string, body?: object, init?: RequestInit) => Promise<Response>} */
export async function send(path, body, init) {
  const posted = body && {
    method: "POST",
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const response = await fetch(`api/${path}`, { ...posted, ...init });
  if (response.ok) return response;
  const { error, field } = await response.json();
  throw new Refusal(error, response.status, field);
}

/** @param {string} path @param {object} [body] @param {RequestInit} [init] */
export async function ask(path, body, init) {
  return (await send(path, body, init)).json();
}

/**
 * Run `work`, and say why if it fails. Where it may help, offer to `retry`.
 * @type {(screen: PageScreen, work: () => Promise<unknown>, retry?: () => unknown) => Promise<void>}
 */
export async function attempt(screen, work, retry = () => attempt(screen, work)) {
  show(trouble);
  try {
    await work();
  } catch (error) {
    if (screen.signal.aborted) return;
    const { message, status } = error instanceof Refusal ? error : new Refusal(GONE, 0);
    const mayHelp = status === 0 || status >= 500;
    show(trouble, html("span", {}, asSentence(message)), mayHelp && button("Try again", retry));
    if (status === 0) console.warn(error);
  }
}

/**
 * What this browser remembers for this server, such as its own matches. Nobody else learns it.
 * @type {(name: string, value?: unknown) => any}
 */
export function remember(name, value) {
  const key = `${location.pathname} ${name}`;
  if (value !== undefined) localStorage.setItem(key, JSON.stringify(value));
  return JSON.parse(localStorage.getItem(key) ?? "null");
}
