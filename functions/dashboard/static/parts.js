// The boxes and lists that a receipt is made of.

import { h } from "./dom.js";

/** @import {Child} from "./dom.js" */

/**
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
export const section = (title, ...content) => h("section", { class: "part" }, h("h3", {}, title), ...content);

/** @param {Record<string, Child | Child[]>} rows */
export const facts = (rows) =>
  h(
    "dl",
    {},
    Object.entries(rows).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );

/**
 * @param {string} summary
 * @param {(Child | Child[])[]} items
 */
export const folded = (summary, items) =>
  h(
    "details",
    { open: items.length <= 8 },
    h("summary", {}, summary),
    h(
      "ul",
      { class: "files" },
      items.map((item) => h("li", {}, item)),
    ),
  );
