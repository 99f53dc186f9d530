// The part of the overview that lists what needs a person.

import { href } from "./address.js";
import { getJson } from "./api.js";
import { EXCEPTIONS } from "./change-words.js";
import { h } from "./dom.js";
import { link, number, time } from "./facts.js";
import { load } from "./states.js";

/** @import {Child} from "./dom.js" */
/** @import {Period} from "./overview.js" */
/** @typedef {{seq: number, sealed_at: string, subject: string, host?: string, problems?: string[]}} ChainEvent */
/** @typedef {{count: number, items: ChainEvent[], next?: string}} Events */

// The wait at which the stack's InboxNotDrainingAlarm fires.
const LONG_WAIT_S = 300;

/** @type {(n: number, one: string, many: string) => Child[]} */
const phrase = (n, one, many) => [h("strong", {}, number(n)), " ", n === 1 ? one : many];

/** @type {(tone: string, ...children: (Child | Child[])[]) => HTMLElement} */
const item = (tone, ...children) => h("li", { class: `alert ${tone}` }, ...children);

/**
 * @param {any} answer
 * @param {Period} period
 */
export function attention(answer, period) {
  const items = [...standing(answer), ...ofJobs(answer, period), ...ofChanges(answer, period)].filter((li) => li instanceof Element);
  items.sort((a, b) => Number(b.matches(".bad")) - Number(a.matches(".bad")));
  // An index that is being built lacks the newest records, so it can't say that all is well.
  const none = answer.through_seq < answer.chain_length ? "Nothing so far, but the newest records are not counted yet." : "Nothing.";
  return h(
    "section",
    { class: "attention", "aria-label": "Needs attention" },
    h("h2", {}, "Needs attention"),
    items.length > 0 ? h("ul", {}, items) : h("p", {}, none),
    h("p", { class: "quiet" }, "Outages and lost webhook deliveries go to the operator's alarms, and a fork alarm stays on its host."),
  );
}

/** @param {any} answer These hold now, whatever the period. */
function standing({ failing_hosts: hosts, backlog }) {
  const failing = "a failed integrity check that still stands";
  const aside = /** @type {string[]} */ (backlog.set_aside);
  const minutes = Math.floor(backlog.oldest_pending_seconds / 60);
  return [
    hosts.count > 0 &&
      item(
        "bad",
        h(
          "a",
          { href: href("hosts", { show: "failing" }) },
          hosts.more && "At least ",
          phrase(hosts.count, `host has ${failing}`, `hosts have ${failing}`),
        ),
      ),
    hosts.count === 0 && hosts.more && item("warn", h("a", { href: href("hosts", { show: "failing" }) }, "Not all hosts could be read")),
    aside.length > 0 &&
      item(
        "bad",
        h(
          "details",
          {},
          h("summary", {}, backlog.more_set_aside && "Over ", phrase(aside.length, "record", "records"), " could not be sealed"),
          h("p", {}, "For a job, have its host run ", h("code", {}, "countersign sync JOB"), ". Tell the operator of any other."),
          h("ol", {}, aside.map((id) => h("li", {}, h("code", {}, id)))),
        ),
      ),
    backlog.oldest_pending_seconds > LONG_WAIT_S &&
      item("bad", "A record has waited ", phrase(minutes, "minute", "minutes"), " to be sealed, so figures are behind. Tell the operator."),
  ];
}

/**
 * @param {any} answer
 * @param {Period} period
 */
function ofChanges({ changes, failed_gates: gates, revocations }, period) {
  /** @type {[string, number][]} */
  const codes = Object.entries(changes.exceptions);
  codes.sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
  const excepted = (/** @type {string} */ exception) => ({ href: href("changes", { ...period, exception }) });
  /** @type {(code: string, n: number) => Child} */
  const codeLink = (code, n) => h("a", excepted(code), `${EXCEPTIONS.get(code) ?? code}: ${number(n)}`);
  const revoked = [...phrase(revocations.count, "revocation puts", "revocations put"), " records in doubt, which these totals include"];
  const { count: found, more: cut } = changes.gaps;
  const gaps = found > 0 ? [cut && "At least ", ...phrase(found, "gap", "gaps"), " in the pushes"] : ["Not all gaps could be read"];
  return [
    revocations.count > 0 && events("bad", revoked, "revocations", revocations, period),
    gates.count > 0 && events("warn", [...phrase(gates.count, "run", "runs"), " of the gate failed"], "failed_gates", gates, period),
    (found > 0 || cut) && item("warn", h("a", { href: href("changes", period) }, gaps, ", so changes may be missing")),
    changes.with_exceptions > 0 &&
      item(
        "warn",
        h("a", excepted("any"), phrase(changes.with_exceptions, "change has an exception", "changes have exceptions")),
        h("p", { class: "codes" }, codes.map(([code, n]) => n > 0 && codeLink(code, n))),
      ),
  ];
}

/**
 * @param {any} answer
 * @param {Period} period
 */
function ofJobs({ jobs }, period) {
  /** @type {(tone: string, outcome: string, n: number, what: string) => Child} */
  const line = (tone, outcome, n, what) =>
    n > 0 && item(tone, h("a", { href: href("jobs", { ...period, outcome }) }, phrase(n, "job", "jobs"), ` ${what}`));
  return [
    line("bad", "refused", jobs.refused, "failed the host's integrity check"),
    line("warn", "suite-changed", jobs.suite_changed, "passed only with changed tests"),
    line("warn", "failed", jobs.failed, "failed in some way"),
  ];
}

/**
 * No other view lists these records, so their figure opens in place.
 * @param {string} tone
 * @param {Child[]} summary
 * @param {string} member of the answer
 * @param {Events} first
 * @param {Period} period
 */
function events(tone, summary, member, first, period) {
  /** @type {(page: Events) => Child[]} */
  const rows = ({ items, next }) => {
    const older = () => {
      const more = load(() => getJson("overview", { ...period, before: next }).then((answer) => answer[member]), rows);
      button.replaceWith(more);
      more.focus();
    };
    const button = h("button", { type: "button", class: "small", click: older }, "Show older");
    return [h("ol", {}, items.map(eventRow)), next && button];
  };
  return item(tone, h("details", {}, h("summary", {}, summary), rows(first)));
}

/** @param {ChainEvent} event */
function eventRow({ seq, sealed_at: sealed, subject, host, problems }) {
  const revokedHost = subject.startsWith("host ") && h("a", { href: href("jobs", { host }) }, subject);
  return h(
    "li",
    {},
    revokedHost || link(subject),
    problems && `: ${problems.join(", ")}`,
    h("span", { class: "quiet" }, " · ", time(sealed), ` · seq ${seq}`),
  );
}
