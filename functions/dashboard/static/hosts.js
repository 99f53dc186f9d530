// The org's daemons, each with what its newest record says.

import { getJson } from "./api.js";
import { fill, h, messageOf, problem, table } from "./dom.js";
import { jobUrl } from "./drawer.js";
import { at, badge, state, text, time, unknown } from "./facts.js";
import { checked, newest, stateBadge } from "./listing.js";
import { extentOf } from "./standing.js";

/** @import {Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */

const PAGE = 25;

/** @param {Json} host */
function standing(host) {
  if (at(host, "revoked_at")) {
    const mark = at(host, "revocation.retired") === true ? badge("plain", "retired") : badge("bad", "revoked");
    return [mark, h("span", { class: "revocation" }, time(at(host, "revoked_at")), `, ${extentOf(at(host, "revocation"))}`)];
  }
  return Date.parse(String(at(host, "expires_at"))) < Date.now() ? badge("plain", "expired") : "enrolled";
}

/**
 * @param {Session} session
 * @param {Json} host
 * @returns {Promise<import("./dom.js").Child[][]>} the cells for its last record and integrity
 */
async function latest(session, host) {
  const id = String(at(host, "daemon_id"));
  const [doc] = (await newest(session, { host: id, limit: 1 })).docs;
  if (doc === undefined) return [[h("span", { class: "quiet" }, "none yet")], [unknown()]];
  const last = await checked(session, doc);
  if (at(last.doc, "execution.daemon_id") !== id) last.state = "failed";
  if (last.state === "failed") return [[stateBadge(last)], [unknown()]];
  const job = at(last.doc, "job_id");
  const spared = at(host, "revocation.retired") === true || Number(at(doc, "seq")) < Number(at(host, "revocation.from_seq"));
  if (at(host, "revoked_at") && !spared) last.state = "doubted";
  return [
    [
      typeof job === "string" ? h("a", { href: jobUrl(job) }, job) : at(last.doc, "ver") === "countersign/verdict/v1" ? "a verdict" : "an anchor",
      h("span", { class: "id" }, time(at(last.doc, "sealed_at")), " ", stateBadge(last)),
    ],
    [last.state === "doubted" ? unknown() : state(at(last.doc, "execution.host.integrity"))],
  ];
}

/** @param {Session} session */
export function hostsView(session) {
  const heading = h("h1", {}, "Hosts");
  if (session.repos.length > 0) {
    const why = `This token reads only ${session.repos.join(", ")}. The list of hosts is the whole org's, and needs a token with no limit.`;
    return h("div", {}, h("div", { class: "heading" }, heading), h("p", { class: "quiet limited" }, why));
  }
  const results = h("div", {}, list(session, false));
  /** @type {HTMLInputElement} */
  const all = h("input", { type: "checkbox", change: () => fill(results, list(session, all.checked)) });
  return h("div", {}, h("div", { class: "heading" }, heading, h("label", { class: "choice" }, all, "Show expired runners")), results);
}

/**
 * @param {Session} session
 * @param {boolean} all with the runners that have expired
 */
function list(session, all) {
  const hosts = table("Hosts", ["Host", "Owner", "Mode", "Fleet", "Standing", "Last record", "Integrity then"]);
  const note = h("div", { class: "quiet", role: "status" }, "Loading…");
  const more = h("button", { type: "button", hidden: true, click: () => load() }, "Show more hosts");
  let after = "";

  async function load() {
    more.hidden = true;
    try {
      /** @type {{items: Json[], next: string | null}} */
      const page = await getJson("hosts", { after, limit: PAGE, all: String(all) });
      const rows = await Promise.all(
        page.items.map(async (host) => {
          const id = String(at(host, "daemon_id"));
          const last = await latest(session, host).catch((error) => [[messageOf(error)], [unknown()]]);
          return [
            [h("span", { class: "title" }, text(at(host, "name"))), h("span", { class: "id" }, id)],
            text(at(host, "owner")),
            text(at(host, "mode")),
            text(at(host, "fleet_id")),
            standing(host),
            ...last,
          ];
        }),
      );
      rows.forEach((cells) => hosts.add(...cells));
      fill(
        note,
        !after && !page.next && rows.length === 0
          ? "No host is enrolled. Run countersign org invite, then countersign enroll."
          : "The last record and its integrity are signed. The rest is the control plane's word.",
      );
      [after, more.hidden] = [page.next ?? "", !page.next];
    } catch (error) {
      fill(note, problem(error));
      more.hidden = false;
    }
  }
  load();
  return [hosts.element, h("div", { class: "foot" }, note, more)];
}
