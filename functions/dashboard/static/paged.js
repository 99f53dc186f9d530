// A table that grows by a page at a time.

import { h, table } from "./dom.js";
import { load } from "./states.js";

/** @import {Child} from "./dom.js" */
/** @typedef {{rows: (Child | Child[])[][], next: string | number | null, through_seq?: number, chain_length?: number}} Page */

/**
 * @param {object} list
 * @param {string} list.label
 * @param {string[]} list.columns
 * @param {string} list.more is the label of the button for the next page
 * @param {Child} list.note goes below the rows
 * @param {() => Child} list.none is shown if there are no rows at all
 * @param {(cursor: Page["next"]) => Promise<Page>} list.ask
 */
export function pagedTable({ label, columns, more, note, none, ask }) {
  const rows = table(label, columns);
  let shown = 0;

  /** @param {Page["next"]} cursor */
  async function nextWithRows(cursor) {
    let page = await ask(cursor);
    while (page.rows.length === 0 && page.next !== null) page = await ask(page.next);
    return page;
  }

  /**
   * @param {Page} page
   * @returns {Child[]} what goes below the table
   */
  function add(page) {
    for (const cells of page.rows) rows.add(...cells);
    shown += page.rows.length;
    rows.element.hidden = shown === 0;
    if (page.next === null) {
      const behind = Number(page.through_seq) < Number(page.chain_length);
      return shown > 0 ? [note] : [!behind && none()];
    }
    const foot = h("div", { class: "foot" }, h("div", {}, note), h("button", { type: "button", click: next }, more));
    function next() {
      // The first page has said how much the index covers.
      const further = load(async () => [await nextWithRows(page.next)], ([answer]) => add(answer));
      foot.replaceWith(further);
      further.focus({ preventScroll: true });
    }
    return [foot];
  }
  return load(() => nextWithRows(null), (page) => [rows.element, ...add(page)]);
}
