// The one way to make elements. Strings become text nodes, so a name is never read as markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @type {(label: Child, act: (event: MouseEvent) => unknown, attributes?: Attributes) => HTMLButtonElement} */
export function button(label, act, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/** @type {(options: [string, string][], chosen: string, act?: (value: string) => unknown) => HTMLSelectElement} */
export function select(options, chosen, act) {
  const list = options.map(([value, label]) =>
    html("option", { value, selected: value === chosen }, label),
  );
  const element = html("select", {}, ...list);
  element.addEventListener("change", () => act?.(element.value));
  return element;
}

/** @type {(name: string) => HTMLElement} */
export function figure(name) {
  return html("span", { class: `figure ${name}`, "aria-hidden": "true" });
}

/**
 * Replace the content. The keyboard stays on the element with the same `data-key`.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function show(parent, ...children) {
  const key =
    parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  parent.replaceChildren();
  fill(parent, {}, children);
  const same = key && parent.querySelector(`[data-key="${key}"]`);
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * Keys that are meant for the screen, and not for an open dialog or for the browser.
 * @type {(act: (event: KeyboardEvent) => void, signal?: AbortSignal) => void}
 */
export function onKeys(act, signal) {
  /** @param {KeyboardEvent} event */
  const listener = (event) => {
    if (!(event.altKey || event.metaKey || document.querySelector("dialog[open]"))) act(event);
  };
  document.addEventListener("keydown", listener, { signal });
}

/** What the page was made with. */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/** @type {(...children: Child[]) => HTMLElement} */
export function banner(...children) {
  return html("header", {}, figure("pig"), html("h1", {}, "Zwijntjeskermis"), ...children);
}
