// The table of jobs, in which a session's turns stand together, at the place of the newest.

import { href } from "./address.js";
import { fill, h, table } from "./dom.js";
import { count, isTurn } from "./facts.js";
import { COLUMNS, factCells, standingCells } from "./job-row.js";
import { causeOf } from "./outcome.js";
import { word } from "./verdict.js";

/** @import {ListedJob} from "./listing.js" */

/** @param {ListedJob} job Another host may use the same id for a session, and a record that fails its check names none. */
const sessionKey = ({ doc, state }) =>
  state !== "failed" && isTurn(doc) && word(doc, "execution.session.id")
    ? `${word(doc, "execution.daemon_id")} ${word(doc, "execution.session.id")}`
    : "";

/** @param {boolean} unfolded shows every turn from the start */
export function jobTable(unfolded) {
  const { element, add } = table("Jobs", COLUMNS);
  /** @type {Map<ListedJob, HTMLTableRowElement>} */
  const rows = new Map();
  /** @type {Map<string, ReturnType<typeof sessionGroup>>} */
  const sessions = new Map();
  element.classList.add("jobs");

  /** @param {ListedJob} job whose state has changed */
  function update(job) {
    for (const [column, content] of Object.entries(standingCells(job))) {
      const cell = rows.get(job)?.cells[COLUMNS.indexOf(column)];
      if (cell) fill(cell, content);
    }
    sessions.get(sessionKey(job))?.refresh();
  }

  /** @param {ListedJob} job older than those before it */
  function append(job) {
    const cells = factCells(job);
    const row = add(...COLUMNS.map((column) => cells[column]));
    const key = sessionKey(job);
    rows.set(job, row);
    if (key) {
      const group = sessions.get(key) ?? sessionGroup(job, row, unfolded);
      sessions.set(key, group);
      group.add(job, row);
    }
    update(job);
    return row;
  }
  return { element, append, update };
}

/**
 * Puts a session's heading above its newest turn. Of the earlier ones, only those with nothing amiss are folded away.
 * @param {ListedJob} newest
 * @param {HTMLTableRowElement} first its row
 * @param {boolean} unfolded
 */
function sessionGroup({ doc }, first, unfolded) {
  /** @type {{job: ListedJob, row: HTMLTableRowElement}[]} */
  const turns = [];
  const listed = h("span", { class: "quiet" });
  const toggle = h("button", { type: "button", class: "small" });
  const name = `Session of ${word(doc, "execution.agent.name") || "an agent"}`;
  const whole = href("jobs", { session: word(doc, "execution.session.id"), host: word(doc, "execution.daemon_id") });
  const content = h("div", {}, h("a", { href: whole }, name), listed, toggle);
  const heading = h("tr", { class: "session" }, h("td", { colspan: COLUMNS.length }, content));
  first.before(heading);
  toggle.addEventListener("click", () => {
    unfolded = !unfolded;
    refresh();
  });

  function refresh() {
    const quiet = turns.slice(1).filter(({ job }) => (!job.state || job.state === "asking") && !causeOf(job.doc));
    for (const turn of turns) turn.row.hidden = !unfolded && quiet.includes(turn);
    fill(listed, `${count(turns.length, "turn")} listed`);
    fill(toggle, `${unfolded ? "Hide" : "Show"} ${count(quiet.length, "earlier turn")}`);
    toggle.hidden = quiet.length === 0;
    toggle.ariaExpanded = String(unfolded);
  }

  /** @type {(job: ListedJob, row: HTMLTableRowElement) => void} */
  function add(job, row) {
    (turns.at(-1)?.row ?? heading).after(row);
    row.classList.add("turn");
    turns.push({ job, row });
  }
  return { add, refresh };
}
