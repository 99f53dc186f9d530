// The search box and filters of the list of jobs. The address holds their values.

import { changeQuery, href } from "./address.js";
import { h } from "./dom.js";
import { periodPicker } from "./period.js";

/** @import {Address} from "./address.js" */

const OUTCOMES = new Map([
  ["", "Any outcome"],
  ["failed", "Failed in any way"],
  ["passed", "Passed"],
  ["suite-changed", "Tests changed"],
  ["refused", "Integrity failed"],
  ["untested", "Untested"],
]);
// Links from other views set these, so they have no field.
const LINKED = { repo: "Repository", model: "Model", session: "Session" };
const FILTERS = ["q", "outcome", "since", "until", "host", "owner", ...Object.keys(LINKED)];

/** @param {Address} address */
export const filtersOf = ({ query }) => Object.fromEntries(Object.entries(query).filter(([name]) => FILTERS.includes(name)));

/** @param {Address} address */
export function filterForm(address) {
  const { query } = address;
  /** @type {(name: string, label: string, placeholder: string, type?: string) => HTMLInputElement} */
  const field = (name, label, placeholder, type = "text") =>
    h("input", { type, name, placeholder, value: query[name] ?? "", "aria-label": label, autocomplete: "off", spellcheck: "false" });
  const words = field("q", "Search jobs", "Task, commit, URL or repository", "search");
  const [host, owner] = [field("host", "Host", "Host id"), field("owner", "Owner", "Owner")];
  const outcome = outcomePicker(query.outcome ?? "");
  const apply = () => changeQuery(Object.fromEntries([words, outcome, host, owner].map(({ name, value }) => [name, value.trim()])));
  outcome.addEventListener("change", apply);
  words.addEventListener("input", () => words.value || apply());
  return h(
    "form",
    { role: "search", class: "job-filters", submit: (event) => (event.preventDefault(), apply()) },
    h("div", { class: "words" }, words, h("button", { id: "search", class: "primary" }, "Search")),
    h(
      "div",
      { class: "narrowing" },
      outcome,
      periodPicker(address),
      host,
      owner,
      Object.entries(LINKED).map(([name, label]) => query[name] && removable(name, `${label}: ${query[name]}`)),
      Object.keys(filtersOf(address)).length > 0 && h("a", { href: href("jobs") }, "Clear all"),
    ),
  );
}

/** @param {string} chosen may be anything, since people edit addresses */
function outcomePicker(chosen) {
  const choices = OUTCOMES.has(chosen) ? [...OUTCOMES] : [...OUTCOMES, [chosen, chosen]];
  const options = choices.map(([value, name]) => h("option", { value, selected: value === chosen }, name));
  return h("select", { name: "outcome", "aria-label": "Outcome" }, options);
}

/**
 * @param {string} name
 * @param {string} label
 */
const removable = (name, label) =>
  h(
    "button",
    { type: "button", class: "chip", "aria-label": `Remove the filter ${label}`, click: () => changeQuery({ [name]: "" }) },
    h("span", {}, label),
    "✕",
  );
