// Every node is built here, from text. Nothing is ever parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | ((event: Event) => void)>} Attributes A function is a listener. */

// Controls and invisible characters, which could hide or reorder text. Emoji and some scripts need the two joiners.
const HARMFUL = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @param {string} text may end its lines as Windows does */
const visible = (text) => text.replaceAll("\r\n", "\n").replace(HARMFUL, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/**
 * @template {Element} E
 * @param {E} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export const h = (tag, attributes = {}, ...children) => fill(set(document.createElement(tag), attributes), ...children);

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);

/**
 * @template {Element} E
 * @param {string} selector
 * @param {new () => E} type
 */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "problem", role: "alert" }, messageOf(error));

/**
 * A table that turns into cards on a narrow screen.
 * @param {string} label
 * @param {string[]} columns
 */
export function table(label, columns) {
  const body = h("tbody");
  return {
    element: h(
      "table",
      { "aria-label": label },
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map((name) => h("th", { scope: "col" }, name)),
        ),
      ),
      body,
    ),
    /** @param {...(Child | Child[])} cells */
    add: (...cells) =>
      body.appendChild(
        h(
          "tr",
          {},
          cells.map((cell, i) => h("td", { "data-label": columns[i] }, cell)),
        ),
      ),
  };
}
