// One pull request or push, told from its records, each of which this browser checks.

import { href, jobHref } from "./address.js";
import { get } from "./api.js";
import { costOf, exceptionBadge, person, shortCommit, titleOf } from "./change-words.js";
import { fill, h } from "./dom.js";
import { at, badge, count, dollars, isTurn, link, listOf, number, text, time, total } from "./facts.js";
import { checked, markRevoked, refreshKeys, stateBadge } from "./listing.js";
import { outcomeBadge } from "./outcome.js";
import { facts } from "./parts.js";
import { load, unverified } from "./states.js";
import { decode, isObject, values } from "./verifier/json.js";

/** @import {Address} from "./address.js" */
/** @import {Change} from "./change-words.js" */
/** @import {Child} from "./dom.js" */
/** @import {Listed, Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */
/** @typedef {{change: Change, omitted: number, records: Listed[], through_seq: number, chain_length: number}} Detail */

const JOB = "kiwi.ver/v1";
const LINK = "kiwi.ver/merge/v1";
const VERDICT = "countersign/verdict/v1";
const ORIGINS = new Map([["agent", "agent"], ["mixed", "partly agent"], ["unrecorded", "unrecorded"]]);
const REVIEWS = new Map([
  ["approved", "approved"], ["changes_requested", "asked for changes to"], ["dismissed", "had a review dismissed, of"],
]);

/**
 * @param {Session} session
 * @param {Address} address
 */
export const changePage = (session, { id, query }) => [
  h("p", { class: "change-back" }, h("a", { href: href("changes", query) }, "← Changes")),
  load(
    () => read(session, id),
    (detail) => show(session, detail),
  ),
];

/**
 * @param {Session} session
 * @param {string} seq
 */
async function read(session, seq) {
  if (!/^\d+$/.test(seq)) throw new Error("A change's address ends in a number. Choose one from the list of changes.");
  const text = decode(await get(`changes/${seq}`));
  const [answer] = values(text, Infinity);
  if (!isObject(answer) || !Array.isArray(answer.records)) throw new Error("The control plane's answer is not a change.");
  const detail = JSON.parse(text);
  // A limited token can't read the merge link of another repository's job, and that may be all that tells of a merge.
  if (at(answer.records[0], "seq") !== detail.change.seq && !(session.repos.length > 0 && detail.omitted > 0)) {
    throw new Error("The control plane's answer lacks the record of this change.");
  }
  await refreshKeys(session, answer.records);
  return { ...detail, records: await Promise.all(answer.records.map((doc) => checked(session, doc))) };
}

/** @type {(title: string, ...content: (Child | Child[])[]) => HTMLElement} */
const part = (title, ...content) => h("section", { class: "part", "aria-label": title }, h("h2", {}, title), ...content);

/**
 * @param {Session} session
 * @param {Detail} detail
 */
function show(session, { change, omitted, records, through_seq: through, chain_length: length }) {
  const current = through === length; // or else a revocation may be missing
  // What fails its check is counted, and nothing that it says is shown.
  const shown = records.filter(({ state }) => state !== "failed");
  const jobs = shown.filter(({ doc }) => at(doc, "ver") === JOB).sort((a, b) => Number(at(a.doc, "seq")) - Number(at(b.doc, "seq")));
  const verdict = shown.find(({ doc }) => at(doc, "ver") === VERDICT && at(doc, "seq") === change.verdict?.seq);
  const sound = current && records.every(({ state }) => !state) && !change.exceptions.includes("host-in-doubt");
  return h(
    "div",
    { class: "change" },
    h("h1", {}, titleOf(change)),
    checks(records, omitted),
    judgement(change, current),
    change.kind === "merge" && [commits(verdict, jobs), jobList(session, change, jobs)],
    part("What happened", timeline(change, shown, sound)),
  );
}

/**
 * @param {Listed[]} records
 * @param {number} omitted
 */
function checks(records, omitted) {
  const bad = records.filter(({ state }) => state);
  const rest = omitted > 0 && ` ${count(omitted, "more record")} didn't fit, or can't be read with this token.`;
  if (bad.length === 0) {
    return h("p", { class: "quiet change-checks" }, `This browser verified the signatures of ${count(records.length, "record")}.`, rest);
  }
  const which = bad.map((listed) => [" ", stateBadge(listed, `record ${at(listed.doc, "seq")}`)]);
  return h("p", { class: "problem change-checks", role: "alert" }, "Not all of this change's records are verified.", which.flat(), rest);
}

/**
 * @param {Change} change
 * @param {boolean} current the index has reached the chain's end
 */
function judgement(change, current) {
  const { exceptions, reasons, jobs, shortened } = change;
  return part(
    `${exceptions.length > 0 ? count(exceptions.length, "exception") : "No exceptions"}${current ? "" : " so far"}`,
    exceptions.map((code) => h("p", {}, exceptionBadge(code), ` ${reasons[code]}`)),
    change.kind === "merge" &&
      facts({
        "Pull request": link(change.pr_url),
        Author: person(change.author),
        "Approved by": change.approvers.map(person).join(", ") || "nobody independent",
        Objections: change.objectors.map(person).join(", "),
        "Agent work": jobs.length > 0 ? [`${count(jobs.length, "job")}, `, costOf(change)] : "none recorded",
      }),
    shortened && h("p", { class: "quiet" }, "These lists were too long, and are cut. `countersign report` has them whole."),
    unverified("It also chose which records to show, and which verdict counts."),
  );
}

/** @param {Json} job */
const taskOf = (job) => String(at(job, "intent.task") ?? "").trim().split(/\r?\n/)[0].slice(0, 200) || String(at(job, "job_id"));

/**
 * @param {Listed | undefined} verdict
 * @param {Listed[]} jobs
 */
function commits(verdict, jobs) {
  if (!verdict) {
    return part("Commits", h("p", { class: "quiet" }, "No verdict that counts is at hand, so nothing says which commits were an agent's."));
  }
  const listed = listOf(at(verdict.doc, "commits"));
  const all = Number(at(verdict.doc, "commits_count") ?? listed.length);
  const sums = [...ORIGINS].flatMap(([origin, words]) => {
    const n = listed.filter((commit) => at(commit, "origin") === origin).length;
    return n > 0 ? [`${number(n)} ${words}`] : [];
  });
  const tasks = new Map(jobs.map(({ doc }) => [at(doc, "job_id"), taskOf(doc)]));
  const line = (/** @type {Json} */ commit) =>
    h(
      "li",
      {},
      shortCommit(at(commit, "commit")),
      h("span", { class: "badge" }, ORIGINS.get(String(at(commit, "origin"))) ?? "unknown"),
      listOf(at(commit, "jobs")).map((id) => h("a", { href: jobHref(String(id)) }, tasks.get(id) ?? String(id))),
    );
  const some = all > listed.length ? `, of which the verdict lists ${number(listed.length)}` : "";
  return part(
    "Commits",
    h("p", {}, `${count(all, "commit")}${some}: ${sums.join(", ")}.`),
    h("ol", { class: "change-list" }, listed.map(line)),
    listed.some((commit) => at(commit, "origin") !== "agent") &&
      h("p", { class: "quiet" }, "That no record accounts for some work doesn't show that a person wrote it."),
  );
}

/**
 * @param {Session} session
 * @param {Change} change
 * @param {Listed[]} records oldest first
 */
function jobList(session, change, records) {
  if (records.length === 0) return undefined;
  /** @type {(Listed & {line: HTMLElement})[]} */
  const jobs = records.map(({ doc, state }) => ({ doc, state: state ?? "asking", line: h("li") }));
  const draw = (/** @type {typeof jobs[0]} */ job) => {
    const { doc, line } = job;
    const id = String(at(doc, "job_id"));
    const models = listOf(at(doc, "execution.workers")).flatMap((worker) => at(worker, "actor_model") ?? []);
    const about = [isTurn(doc) && `session ${at(doc, "execution.session.id")}`, at(doc, "execution.agent.name"), ...new Set(models)];
    // The link stays, since it may have the focus.
    if (!line.firstChild) fill(line, h("a", { href: jobHref(id) }, taskOf(doc)), h("span", { class: "change-badges" }), h("small"));
    fill(line.children[1], outcomeBadge(doc, !job.state), stateBadge(job));
    fill(
      line.children[2],
      about.flatMap((word) => (word ? `${word} · ` : [])),
      models.length > 0 && ["cost ", total([doc], "cost_usd", dollars), " · "],
      change.jobs.includes(id) ? "its work was merged" : "a test, or work not shown to be merged",
    );
  };
  jobs.forEach(draw);
  markRevoked(session, jobs.toReversed(), draw);
  return part("Jobs and turns", h("ol", { class: "change-list" }, jobs.map(({ line }) => line)));
}

/**
 * @param {Change} change
 * @param {Listed[]} records
 * @param {boolean} sound nothing speaks against its records
 */
function timeline(change, records, sound) {
  /** @type {{when: unknown, words: Child[]}[]} */
  const steps = [];
  const reviews = new Map();
  for (const { doc } of records) {
    for (const review of [at(doc, "review") ?? [], listOf(at(doc, "merge.reviews"))].flat()) {
      const when = at(review, "state") === "dismissed" ? undefined : at(review, "at"); // a dismissal repeats its review's time
      const key = ["id", "by", "commit", "state"].map((member) => at(review, member)).join(" "); // the id may be unknown
      reviews.set(key, { when: when ?? at(doc, "sealed_at"), words: reviewWords(review) });
    }
    if (at(doc, "ver") === VERDICT) steps.push({ when: at(doc, "sealed_at"), words: verdictWords(doc, change, sound) });
  }
  steps.push(...reviews.values());
  const reporting = records.find(({ doc }) => at(doc, "seq") === change.seq);
  if (reporting) steps.push(landing(reporting.doc));
  steps.sort((a, b) => Date.parse(String(a.when)) - Date.parse(String(b.when)));
  const lines = steps.map(({ when, words }) => h("li", {}, h("div", {}, words), h("small", {}, time(String(when)))));
  return h("ol", { class: "timeline" }, lines);
}

/** @param {Json} review */
const reviewWords = (review) => [
  h("strong", {}, "Review "),
  `${person(at(review, "by"))} ${REVIEWS.get(String(at(review, "state"))) ?? "reviewed"} `,
  shortCommit(at(review, "commit")),
];

/**
 * @param {Json} verdict
 * @param {Change} change
 * @param {boolean} sound
 */
function verdictWords(verdict, change, sound) {
  const stood = at(verdict, "seq") === change.verdict?.seq;
  const flags = listOf(at(verdict, "gate.flags"));
  const problem = (/** @type {Json} */ found) => {
    const cure = at(found, "cured_by");
    const cured = cure !== undefined && ` (let through by ${person(cure)})`;
    return h("p", {}, h("code", {}, text(at(found, "code"))), " ", text(at(found, "detail")), cured);
  };
  return [
    h("strong", {}, "Gate "),
    at(verdict, "ok") === true ? badge(stood && sound ? "good" : "plain", "pass") : badge("bad", "fail"),
    " for ",
    shortCommit(at(verdict, "head")),
    ` in fleet ${at(verdict, "execution.fleet_id") ?? "unknown"}${flags.length > 0 ? `, with ${flags.join(", ")}` : ""}. `,
    stood ? "This verdict stood at the merge." : "It did not decide the merge.",
    ...listOf(at(verdict, "problems")).map(problem),
  ];
}

/** @param {Json} doc a merge, a merge link or a push */
function landing(doc) {
  const when = at(doc, "at") ?? at(doc, "merged_at") ?? at(doc, "sealed_at");
  if (at(doc, "event") === "push") {
    const how = at(doc, "push.forced") === true ? "force-pushed" : "pushed";
    const [from, to] = ["push.before", "push.after"].map((path) => shortCommit(at(doc, path)));
    const who = person(at(doc, "push.by"));
    return { when, words: [h("strong", {}, "Push "), `${who} ${how} ${at(doc, "push.ref")} from `, from, " to ", to] };
  }
  const paths =
    at(doc, "ver") === LINK
      ? ["approved_by", "merged_head", "base_ref", "merge_commit"]
      : ["merge.by", "pull_request.head", "pull_request.base_ref", "merge.commit"];
  const [by, head, base, commit] = paths.map((path) => at(doc, path));
  const what = [`${person(by)} merged `, shortCommit(head), " into ", text(base), " as ", shortCommit(commit)];
  return { when, words: [h("strong", {}, "Merge "), ...what] };
}
