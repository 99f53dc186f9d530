// The org's daemons, each with what its newest record says.

import { getJson } from "./api.js";
import { fill, h, messageOf, problem, table } from "./dom.js";
import { jobUrl } from "./drawer.js";
import { at, badge, state, text, time, unknown } from "./facts.js";
import { doubtBadge, newest } from "./listing.js";

/** @import {Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */

const PAGE = 25;

/** @param {Json} host */
function standing(host) {
  if (at(host, "revoked_at")) return badge("bad", "revoked");
  return Date.parse(String(at(host, "expires_at"))) < Date.now() ? badge("plain", "expired") : "enrolled";
}

/**
 * @param {Session} session
 * @param {string} id
 * @returns {Promise<import("./dom.js").Child[][]>} the cells for its last record and integrity
 */
async function latest(session, id) {
  const [last] = (await newest(session, { host: id, limit: 1 })).records;
  if (!last) return [[h("span", { class: "quiet" }, "none yet")], [unknown()]];
  if (at(last.doc, "execution.daemon_id") !== id) last.doubt = "failed";
  if (last.doubt === "failed") return [[doubtBadge(last)], [unknown()]];
  const job = at(last.doc, "job_id");
  return [
    [
      typeof job === "string" ? h("a", { href: jobUrl(job) }, job) : "an anchor",
      h("span", { class: "id" }, time(at(last.doc, "sealed_at")), " ", doubtBadge(last)),
    ],
    [state(at(last.doc, "execution.host.integrity"))],
  ];
}

/** @param {Session} session */
export function hostsView(session) {
  const hosts = table("Hosts", ["Host", "Mode", "Fleet", "Standing", "Last record", "Integrity then"]);
  const note = h("div", { class: "quiet", role: "status" }, "Loading…");
  const more = h("button", { type: "button", hidden: true, click: () => load() }, "Show more hosts");
  let after = "";

  async function load() {
    more.hidden = true;
    try {
      /** @type {{items: Json[], next: string | null}} */
      const page = await getJson("hosts", { after, limit: PAGE });
      const rows = await Promise.all(
        page.items.map(async (host) => {
          const id = String(at(host, "daemon_id"));
          const last = await latest(session, id).catch((error) => [[messageOf(error)], [unknown()]]);
          return [
            [h("span", { class: "title" }, text(at(host, "name"))), h("span", { class: "id" }, id)],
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
        !after && rows.length === 0
          ? "No host has enrolled. Run countersign org invite, then countersign enroll."
          : "The last record and its integrity are signed. The rest is the control plane's word.",
      );
      [after, more.hidden] = [page.next ?? "", !page.next];
    } catch (error) {
      fill(note, problem(error));
      more.hidden = false;
    }
  }
  load();
  return h("div", {}, h("div", { class: "heading" }, h("h1", {}, "Hosts")), hosts.element, h("div", { class: "foot" }, note, more));
}
