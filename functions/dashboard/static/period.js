// The period picker, which reads and writes `since` and `until` in the address.

import { changeQuery } from "./address.js";
import { h } from "./dom.js";

/** @import {Address} from "./address.js" */

const AGES = [["7d", "Last 7 days"], ["30d", "Last 30 days"], ["90d", "Last 90 days"], ["365d", "Last 365 days"]];
const CUSTOM = "custom";

/**
 * @param {"since" | "until"} name
 * @param {string} label
 * @param {string} value
 */
function field(name, label, value) {
  // A date field would show a time or an age from the address as empty.
  const type = /^(\d{4}-\d\d-\d\d)?$/.test(value) ? "date" : "text";
  return h("input", { type, name, value, "aria-label": label });
}

/**
 * It holds no form, so it may stand inside one.
 * @param {Address} address
 * @param {string} [usual] the age, such as "30d", that the view shows when the address has no `since`; without one, all time
 */
export function periodPicker({ query }, usual = "") {
  const { since = usual, until = "" } = query;
  const choices = usual ? AGES : [["", "All time"], ...AGES];
  const chosen = !until && choices.some(([age]) => age === since) ? since : CUSTOM;
  const from = field("since", "From (UTC)", chosen === CUSTOM ? since : "");
  const to = field("until", "To (UTC)", until);
  const apply = () => changeQuery({ since: from.value.trim(), until: to.value.trim() });
  const keydown = (/** @type {Event} */ event) => {
    if (/** @type {KeyboardEvent} */ (event).key !== "Enter") return;
    event.preventDefault();
    apply();
  };
  const dates = h(
    "span",
    // A date changes with each digit that is typed, which a form around it must not take for a new filter.
    { class: "dates", hidden: chosen !== CUSTOM, keydown, change: (event) => event.stopPropagation() },
    from,
    "to",
    to,
    h("span", { class: "quiet" }, "UTC"),
    h("button", { type: "button", id: "apply-period", click: apply }, "Apply"),
  );
  const select = h(
    "select",
    { id: "period", "aria-label": "Period" },
    [...choices, [CUSTOM, "Between dates…"]].map(([value, name]) => h("option", { value, selected: value === chosen }, name)),
  );
  select.addEventListener("change", (event) => {
    event.stopPropagation();
    dates.hidden = select.value !== CUSTOM;
    if (dates.hidden) changeQuery({ since: select.value, until: "" });
  });
  return h("div", { class: "period" }, select, dates);
}
