// Checkpoints and RFC 6962 trees, as docs/formats.md specifies them.

import { CHECKPOINT, GET_AGAIN, describe, otherText } from "./describe.js";
import { Failure } from "./failure.js";
import { values } from "./json.js";
import { fromBase64, hex, sha256, signs, utf8 } from "./keys.js";
import { validId } from "./record.js";

/** @import {Key, Bytes} from "./keys.js" */
/** @typedef {{origin: string, size: number, root: string, keyId: string}} Checkpoint root is in hex. */

// Extension lines may follow the root. They are signed with the rest, and mean nothing here.
const NOTE = /^(([^\0-\x1f]+)\n(0|[1-9]\d{0,15})\n(\S+)\n(?:[^\0-\x1f]+\n)*)\n((?:[^\0-\x1f]+\n){1,100})$/;
const SIGNATURE = /^— ([^\p{White_Space}+]+) ((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/u;

/** @param {string} recordHash */
const leaf = (recordHash) => sha256([0], utf8(recordHash));

/**
 * @param {Bytes} left
 * @param {Bytes} right
 */
const node = (left, right) => sha256([1], left, right);

/**
 * Says what was given in a checkpoint's place, if that can be told.
 * @param {string} note
 */
function whatItIs(note) {
  const other = otherText(note)?.message;
  if (other?.endsWith(CHECKPOINT))
    return note.includes("— ") ? "" : ": no line starts with a signature's dash (U+2014), so it was cut short or saved in a code page";
  try {
    const [doc, more] = values(note);
    return `: it is ${describe(doc, more !== undefined)}`;
  } catch {
    return other ? `: ${other}` : `; ${GET_AGAIN}`;
  }
}

/** @param {string} note gives this size, which only opening it shows that anybody signed */
export const claimedSize = (note) => Number(note.split("\n", 2)[1]);

/**
 * @param {string} note
 * @param {Key[]} keys
 * @param {string} org
 * @returns {Promise<Checkpoint>}
 */
export async function openCheckpoint(note, keys, org) {
  /** @type {(rule: string, cause: string) => Failure} */
  const refuse = (rule, cause) => new Failure(rule, `the checkpoint can't be used: ${cause}`);
  const [, text, origin, size, encoded, lines] = (utf8(note).length <= 64 << 10 && NOTE.exec(note)) || [];
  const root = fromBase64(encoded, 32);
  const malformed = () => refuse("checkpoint", "it is not a signed checkpoint" + whatItIs(note));
  if (!root || BigInt(size) > 2n ** 53n || (size === "0" && hex(root) !== hex(await sha256()))) throw malformed();

  const unseen = new Map(
    await Promise.all(
      keys.toReversed().map(async (key) => /** @type {const} */ ([hex(await sha256(utf8(origin + "\n"), [1], key.raw)).slice(0, 8), key])),
    ),
  );
  let keyId = "";
  for (const line of lines.slice(0, -1).split("\n")) {
    const [, name, signature = ""] = SIGNATURE.exec(line) ?? [];
    const bytes = Uint8Array.from(atob(signature), (c) => c.charCodeAt(0));
    if (bytes.length < 5) throw malformed();
    // One key serves every org, so only a signature in the name of this very origin counts.
    const keyHash = hex(bytes.subarray(0, 4));
    const key = name === origin && unseen.get(keyHash);
    if (!key) continue;
    unseen.delete(keyHash); // as in any signed note, only a key's first signature is read
    if (bytes.length !== 68 || !(await signs(key.raw, utf8(text), bytes.slice(4))))
      throw refuse("bad-signature", "its signature does not match its text: it was changed");
    keyId ||= key.id;
  }
  if (!keyId) throw refuse("unknown-key", "none of its signatures is by a trusted key under its own origin");
  if (!validId(org) || !origin.endsWith("/" + org)) throw refuse("wrong-org", "it is another org's");
  return { origin, size: Number(size), root: hex(root), keyId };
}

/**
 * Follows RFC 9162, section 2.1.3.2. Sizes pass 32 bits, so it divides where that shifts.
 * @param {Checkpoint} checkpoint
 * @param {number} seq
 * @param {string} recordHash
 * @param {Bytes[]} path
 */
export async function includes(checkpoint, seq, recordHash, path) {
  if (seq > checkpoint.size) return false;
  let [index, last, hash] = [seq - 1, checkpoint.size - 1, await leaf(recordHash)];
  const climb = () => {
    index = Math.floor(index / 2);
    last = Math.floor(last / 2);
  };
  for (const sibling of path) {
    if (last === 0) return false;
    if (index % 2 === 1 || index === last) {
      hash = await node(sibling, hash);
      while (index % 2 === 0 && index !== 0) climb();
    } else {
      hash = await node(hash, sibling);
    }
    climb();
  }
  return last === 0 && hex(hash) === checkpoint.root;
}

/** A tree that grows by one record at a time, and keeps only the roots of its full subtrees. */
export class Tree {
  size = 0;
  /** @type {Bytes[]} largest first */
  peaks = [];

  /** @param {string} recordHash */
  async add(recordHash) {
    let hash = await leaf(recordHash);
    for (let n = this.size++; n % 2 === 1; n = Math.floor(n / 2)) hash = await node(this.peaks.splice(-1)[0], hash);
    this.peaks.push(hash);
  }

  /** Returns the root, in hex, of a tree that isn't empty. */
  async root() {
    let hash = this.peaks[this.peaks.length - 1];
    for (const peak of this.peaks.slice(0, -1).reverse()) hash = await node(peak, hash);
    return hex(hash);
  }
}
