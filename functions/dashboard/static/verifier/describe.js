// Names a saved HTTP error, or an auditor's file in another's place, in the words of shared/saved/describe.go.

import { Failure } from "./failure.js";

/** @import {Json} from "./json.js" */

export const ATTESTATION = "an attestation that no control plane has sealed";
export const CHECKPOINT = "a signed checkpoint";
export const GET_AGAIN = "get the file again as it was written, unpacked and with no HTTP headers";
const HTTP_ERROR = "a saved HTTP error";

// The start of UTF-16 that was read as UTF-8, and of JSON in UTF-8 that was read as UTF-16.
const UNMARKED = /^(\ufffd{2})?([^\0]\0[^\0]\0|\0[^\0]\0[^\0])|^[\u227b\u7b22]/;
const STATUS_TEXT =
  "Bad Request|Unauthorized|Forbidden|(?:page )?not found|Too Many Requests|" +
  "Internal Server Error|Bad Gateway|Service Unavailable|Gateway Time-?out";

/** @type {[RegExp, string][]} a pattern's group is an HTTP error's message */
const TEXTS = [
  [/^(?:HTTP\/[\d.]+ |<.*?<title>\s*)([45]\d\d\b[^<\n]*)/is, HTTP_ERROR],
  [new RegExp(String.raw`^([45]\d\d:? (?:${STATUS_TEXT}))\s*$`, "i"), HTTP_ERROR],
  [/^</, "an HTML or XML page, probably a saved error or sign-in page"],
  [/^[^\s{[]\S*\s+\d+\s+[A-Za-z0-9+/]{43}=/, CHECKPOINT],
];

/** Objects are known by their members, and tried in order. */
const OBJECTS = [
  ["ver checkpoint records", "a bundle"],
  ["ver prev_record_hash", "a record"],
  ["ver exec_signature", ATTESTATION],
];

/** @param {string} message */
const quoted = (message) => JSON.stringify(message.trim().slice(0, 200));

export const badEncoding = () =>
  new Failure("encoding", "it is neither UTF-8 nor UTF-16 with a byte-order mark throughout; save it again as UTF-8");

/**
 * Returns the failure for text that is known for something other than JSON.
 * @param {string} text
 */
export function otherText(text) {
  const start = text.slice(0, 4096).trimStart().replaceAll("\r", "");
  if (UNMARKED.test(start)) return badEncoding();
  for (const [pattern, kind] of TEXTS) {
    const match = pattern.exec(start);
    if (match) return new Failure("not-a-record", `it is ${kind}${match[1] ? ` (${quoted(match[1])})` : ""}`);
  }
  return undefined;
}

/**
 * @param {Json | undefined} doc a file's first value
 * @param {boolean} [more] whether another follows
 * @returns {string}
 */
export function describe(doc, more) {
  if (doc === undefined) return "empty";
  if (Array.isArray(doc)) return "a JSON array";
  if (typeof doc !== "object" || doc === null) return "not a JSON object";
  const [, kind] = OBJECTS.find(([members]) => members.split(" ").every((name) => name in doc)) ?? [];
  if (kind) return kind === "a record" && more ? "a chain of records" : kind;
  /** @param {string} name */
  const say = (name) => (typeof doc[name] === "string" ? doc[name] : (JSON.stringify(doc[name]) ?? ""));
  const message = say("detail") || say("message") || say("Message") || say("title");
  const names = Object.keys(doc).join();
  if (names === "keys") return "a key set";
  if (message && /^[45]\d\d$/.test(say("status"))) return `${HTTP_ERROR} (${say("status")}: ${quoted(message)})`;
  return /^[mM]essage$/.test(names) ? `${HTTP_ERROR} (${quoted(message)})` : "some other JSON object";
}
