// Pages of records. Each record's signatures are checked before it is shown.

import { get } from "./api.js";
import { badge } from "./facts.js";
import { decode, isObject, values } from "./verifier/json.js";
import { checkRecord } from "./verifier/record.js";
import { Failure } from "./verifier/verify.js";

/** @import {Result} from "./check.js" */
/** @import {Json} from "./verifier/json.js" */
/** @import {Key} from "./verifier/keys.js" */
/** @typedef {{org: string, keys: Key[]}} Session */
/** @typedef {{doc: Json, doubt?: Exclude<Result["state"], "verified">}} Listed */

/**
 * @param {Session} session
 * @param {Record<string, string | number | null>} query
 * @returns {Promise<{records: Listed[], next: number | null}>} newest first
 */
export async function newest(session, query) {
  const [page] = values(decode(await get("records", { order: "desc", ...query })), Infinity);
  if (!isObject(page) || !Array.isArray(page.records)) throw new Error("The control plane's answer is not a page of records.");
  const records = await Promise.all(page.records.map(async (doc) => ({ doc, doubt: await doubt(doc, session) })));
  return { records, next: typeof page.next === "number" ? page.next : null };
}

/**
 * @param {Json} doc
 * @param {Session} session
 * @returns {Promise<Listed["doubt"]>}
 */
async function doubt(doc, session) {
  try {
    const r = await checkRecord(doc, session.keys);
    return r.org !== session.org || !r.seq ? "failed" : r.keyId ? undefined : "unsigned";
  } catch (error) {
    return error instanceof Failure && error.rule !== "unknown-key" ? "failed" : "unchecked";
  }
}

/**
 * @param {Listed} listed
 * @param {string} [what] it is called
 */
export const doubtBadge = ({ doubt }, what = "record") =>
  doubt &&
  {
    failed: badge("bad", `${what} fails its check`),
    unsigned: badge("warn", `${what} unsigned`),
    unchecked: badge("plain", `${what} not checked`),
  }[doubt];
