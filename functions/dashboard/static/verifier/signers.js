// The control plane's keys as a file's rotations change them. The rules are those of docs/formats.md, "Rotations".

import { at } from "./admin.js";
import { Failure } from "./failure.js";
import { fromBase64, hex, keyFromX, signs, utf8 } from "./keys.js";
import { claimedSize, openCheckpoint } from "./proof.js";

/** @import {Json} from "./json.js" */
/** @import {Key} from "./keys.js" */
/** @import {Checked} from "./record.js" */

/** @param {Key} key */
const bytesOf = (key) => hex(key.raw);

/**
 * Returns a statement's two keys, if the old one signed it.
 * @param {Json | undefined} statement
 */
async function openRotation(statement) {
  const [from, to, when, sig] = ["old", "new", "signed_at", "sig"].map((name) => Object(statement)[name] ?? "");
  const [old, next, signature] = [await keyFromX(from), await keyFromX(to), fromBase64(sig, 64)];
  if (!old || !next || !signature || from === to) return undefined;
  return (await signs(old.raw, utf8(`countersign/key-rotation/v1\n${from}\n${to}\n${when}`), signature)) ? { old, next } : undefined;
}

export class Signers {
  /** @type {Map<string, number>} the seq of the link that replaced each key */
  replaced = new Map();

  /**
   * @param {Key[]} keys
   * @param {string[][]} published the old and the new key of each valid statement in the key set
   */
  constructor(keys, published) {
    this.keys = [...keys];
    this.published = published;
    this.retired = new Set([...keys.filter((key) => key.retired).map(bytesOf), ...published.map(([old]) => old)]);
  }

  /** @param {Key[]} keys a key set, whose statements never add a key: the old one may have been taken out because it was stolen */
  static async of(keys) {
    const opened = await Promise.all(keys.flatMap((key) => (key.rotation ? [openRotation(key.rotation)] : [])));
    return new Signers(keys, opened.flatMap((pair) => (pair ? [[bytesOf(pair.old), bytesOf(pair.next)]] : [])));
  }

  /** @param {string} bytes */
  trusts(bytes) {
    return this.keys.some((key) => bytesOf(key) === bytes);
  }

  /**
   * @param {string} old
   * @param {string} next
   */
  contradicts(old, next) {
    const reached = new Set([next]);
    for (const key of reached) this.published.filter(([from]) => from === key).forEach(([, to]) => reached.add(to));
    return reached.has(old) || this.published.some(([from, to]) => from === old && to !== next);
  }

  /**
   * Takes a key.rotate link.
   * @param {Checked} r
   * @returns {Promise<boolean>} whether its old key is trusted
   */
  async follow(r) {
    const pair = await openRotation(at(r.doc, "signing_key"));
    if (!pair) throw new Failure("key-rotation", "the old key did not sign this rotation to another", r);
    if (!r.keyId) throw new Failure("key-rotation", "a rotation's link can't be unsigned", r);
    const [old, next] = [bytesOf(pair.old), bytesOf(pair.next)];
    if (this.replaced.has(old) || this.replaced.has(next)) throw new Failure("key-rotation", "it names a key that was already replaced", r);
    if (this.contradicts(old, next)) throw new Failure("key-rotation", "the key set has another rotation: the old key may be stolen", r);
    this.replaced.set(old, r.seq);
    if (!this.trusts(old)) return false;
    if (this.trusts(next)) return true;
    // The key set would have had a retired key's true successor, and a thief must not shed the mark.
    if (this.retired.has(old)) this.retired.add(next);
    this.keys.push(pair.next);
    return true;
  }

  /**
   * @param {string} id a key's
   * @param {number} seq
   */
  replacedBy(id, seq) {
    const key = this.keys.find((k) => k.id === id);
    return key !== undefined && seq >= (this.replaced.get(bytesOf(key)) ?? Infinity);
  }

  /** @param {Checked} r */
  checkInForce(r) {
    if (this.replacedBy(r.keyId, r.seq)) throw new Failure("retired-key", "its key had been replaced by then, and may be stolen", r);
  }

  /**
   * Opens a checkpoint under the keys that were in force at its size.
   * @param {string} note
   * @param {string} org
   */
  async openCheckpoint(note, org) {
    try {
      return await openCheckpoint(note, this.keys.filter((key) => !this.replacedBy(key.id, claimedSize(note))), org);
    } catch (error) {
      const unknown = error instanceof Failure && error.rule === "unknown-key";
      if (!unknown || !(await openCheckpoint(note, this.keys, org).catch(() => false))) throw error;
      throw new Failure("retired-key", "the checkpoint covers the link that replaced its key, which may be stolen");
    }
  }

  /** @param {string | undefined} id */
  inUse(id) {
    return this.keys.some((key) => key.id === id && !this.retired.has(bytesOf(key)));
  }

  /** @param {(string | undefined)[]} ids of the keys that signed, of which it returns the retired ones that no link replaces */
  unreplaced(ids) {
    const signed = new Set(ids);
    const left = this.keys.filter((key) => signed.has(key.id) && this.retired.has(bytesOf(key)) && !this.replaced.has(bytesOf(key)));
    return left.map((key) => key.id);
  }
}
