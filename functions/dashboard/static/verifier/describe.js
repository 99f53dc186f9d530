// Names a file that was given in the wrong place, as shared/saved/describe.go does.

import { Failure } from "./failure.js";

/** @import {Json} from "./json.js" */

export const ATTESTATION = "an attestation that no control plane has sealed";
export const CHECKPOINT = "a signed checkpoint";
const HOST_LIST = "a list of hosts; `countersign org hosts list --keys` writes them as a key set";
const HTTP_ERROR = "a saved HTTP error";

// The start of UTF-16 that was read as UTF-8, and of JSON in UTF-8 that was read as UTF-16.
const UNMARKED = /^(\ufffd{2})?([^\0]\0[^\0]\0|\0[^\0]\0[^\0])|^[\u227b\u7b22]/;
const COMMENTS = String.raw`(?:\s|//.*\n|/\*(?:[^*]|\*(?!/))*\*/)*`;

/** @type {[RegExp, string][]} a pattern's group is an HTTP error's message */
const TEXTS = [
  [/^HTTP\/[\d.]+ ([45]\d\d[ -~]*)/, "a saved HTTP error, with its headers"],
  [/^HTTP\/[\d.]+ \d{3}/, "an HTTP response saved with its headers; save the body alone"],
  [/^<.*?<title>\s*([45]\d\d [^<]*)/is, "a saved HTTP error, as an HTML page"],
  [/^</, "an HTML or XML page, probably a saved error or sign-in page"],
  [/^([45]\d\d:? (?:Bad Request|Unauthorized|Forbidden|(?:page )?not found|Too Many Requests|Internal Server Error|Bad Gateway|Service Unavailable|Gateway Time-?out))\s*$/i, HTTP_ERROR],
  [/^StatusCode +: /, "PowerShell's summary of a response; save the body with -OutFile"],
  [/^[^\s{[]\S*\s+\d+\s+[A-Za-z0-9+/]{43}=/, CHECKPOINT],
  [new RegExp(String.raw`^${COMMENTS}\{${COMMENTS}(?:record|integrity|exec|sandbox)\s*:`), "a host's config.json5"],
  [/^(?:#.*\n)*export KIWI_/, "a file of environment settings, which holds a token"],
  [/^(?:[0-9a-fA-F]{64}|[A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{86}==)\s*$/, "a bare key or digest"],
  [/^-----BEGIN /, "a PEM file, such as a host's private key"],
  [/^(?:PK\x03\x04|\x1f\ufffd\x08)/, "a compressed file; unpack it first"],
];

/** Objects are known by their members, and tried in order. */
const OBJECTS = [
  ["ver checkpoint records", "a bundle"],
  ["ver prev_record_hash", "a record"],
  ["ver exec_signature", ATTESTATION],
  ["records next", "one page of the records API; `countersign export` writes the chain"],
  ["items next", "one page of a list from the API"],
  ["daemon_id pinned_keys", "a host's enrolment, which holds its token"],
  ["daemon_id public_key", HOST_LIST],
  ["kty crv x", 'a single key; a key set is {"keys":[…]}'],
  ["ok key_source", "a verdict of `countersign verify`"],
  ["ts action prev hash", "an audit log, which `countersign audit verify` checks"],
  ["seq lineHash", "the head of an audit log"],
  ["patterns entries signature", "an integrity registry"],
];

/** @param {string} message */
const quoted = (message) => JSON.stringify(message.trim().slice(0, 200));

export const badEncoding = () => new Failure("encoding", "it is neither UTF-8 nor UTF-16 with a byte-order mark throughout; save it again as UTF-8");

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
  if (Array.isArray(doc)) return describe(doc[0]) === HOST_LIST ? HOST_LIST : "a JSON array";
  if (typeof doc !== "object" || doc === null) return "not a JSON object";
  const tooBigForAPage = Object.keys(doc).length > 2;
  const [, kind] = OBJECTS.find(([members]) => members.split(" ").every((name) => name in doc) && !(members.endsWith(" next") && tooBigForAPage)) ?? [];
  if (kind) return kind === "a record" && more ? "a chain of records" : kind;
  /** @param {string} name */
  const say = (name) => (typeof doc[name] === "string" ? doc[name] : (JSON.stringify(doc[name]) ?? ""));
  const [message, names] = [say("detail") || say("message") || say("Message") || say("title"), Object.keys(doc).join()];
  if (names === "keys") return "a key set";
  if (message && /^[45]\d\d$/.test(say("status"))) return `${HTTP_ERROR} (${say("status")}: ${quoted(message)})`;
  return /^[mM]essage$/.test(names) ? `${HTTP_ERROR} (${quoted(message)})` : "some other JSON object";
}
