// Keys, hashes and the one signature check, all by WebCrypto.

import { describe } from "./describe.js";
import { Failure, Unsupported } from "./failure.js";
import { decode, isObject, values } from "./json.js";

/** @import {Json} from "./json.js" */
/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** @typedef {{id: string, raw: Bytes, retired: boolean, rotation?: Json}} Key */

const MAX_KEY_SET = 16 << 20;

/** @param {string} text */
export const utf8 = (text) => /** @type {Bytes} */ (new TextEncoder().encode(text));

/** @param {Uint8Array} bytes */
export const hex = (bytes) => Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");

/** @param {Uint8Array} bytes */
export const toBase64 = (bytes) => btoa(String.fromCharCode(...bytes));

/**
 * Reads standard base64 of a known size, which may be written in one way only.
 * @param {unknown} text
 * @param {number} size
 * @returns {Bytes | null}
 */
export function fromBase64(text, size) {
  if (typeof text !== "string" || text.length !== 4 * Math.ceil(size / 3) || !/^[A-Za-z0-9+/]*={0,2}$/.test(text)) return null;
  const bytes = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
  return bytes.length === size && toBase64(bytes) === text ? bytes : null;
}

function subtle() {
  if (!globalThis.crypto?.subtle) throw new Unsupported("this browser offers no cryptography to a page that isn't served over HTTPS");
  return crypto.subtle;
}

/** @param {...(Uint8Array | number[])} parts */
export async function sha256(...parts) {
  const all = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  parts.reduce((at, part) => (all.set(part, at), at + part.length), 0);
  return new Uint8Array(await subtle().digest("SHA-256", all));
}

/**
 * Remembers the answers for the keys in use, since a chain names the same few in every record.
 * @template T
 * @param {(key: Bytes) => T} compute
 * @returns {(key: Bytes) => T}
 */
function remembered(compute) {
  const known = new Map();
  return (key) => {
    const name = toBase64(key);
    if (known.size > 4096) known.clear();
    if (!known.has(name)) known.set(name, compute(key));
    return known.get(name);
  };
}

const imported = remembered((raw) => subtle().importKey("raw", raw, "Ed25519", false, ["verify"]));

/**
 * @param {Bytes} raw the public key
 * @param {Bytes} message
 * @param {Bytes} signature
 */
export async function signs(raw, message, signature) {
  try {
    return await subtle().verify("Ed25519", await imported(raw), signature, message);
  } catch (error) {
    if (error instanceof DOMException && error.name === "DataError") return false;
    throw error instanceof Unsupported
      ? error
      : new Unsupported("this browser can't check Ed25519 signatures; use a newer one, or `countersign verify`");
  }
}

// The y coordinates of the points of small order, for which anyone can sign.
const WEAK = new Set([
  "00".repeat(32),
  "01" + "00".repeat(31),
  ...["ec", "ed", "ee"].map((low) => low + "ff".repeat(30) + "7f"),
  "26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
  "c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
]);

const P = 2n ** 255n - 19n;

/**
 * Reports whether the curve has a point with this y. WebCrypto imports any 32 bytes, and so can't tell.
 * @param {Uint8Array} y little-endian
 */
function onCurve(y) {
  const yy = BigInt("0x" + hex(y.toReversed())) ** 2n % P;
  // x² is (y² - 1) / (dy² + 1), where d is -121665/121666. Euler's criterion says whether it is a square.
  let [base, power] = [((yy - 1n) * (121666n - 121665n * yy) * 121666n) % P, 1n];
  for (let exponent = (P - 1n) / 2n; exponent > 0n; exponent >>= 1n, base = (base * base) % P) {
    if (exponent & 1n) power = (power * base) % P;
  }
  return (power + P) % P !== P - 1n;
}

const usable = remembered((y) => !WEAK.has(hex(y)) && onCurve(y));

/** @param {unknown} text a public key in standard base64 */
export function publicKey(text) {
  const raw = fromBase64(text, 32);
  const y = raw?.with(31, raw[31] & 0x7f);
  return y && usable(y) ? raw : null;
}

/**
 * Reads a JWK's "x" value, and names the key by its thumbprint.
 * @param {unknown} x
 * @returns {Promise<Key | null>}
 */
export async function keyFromX(x) {
  const raw = typeof x === "string" && /^[\w-]*$/.test(x) && publicKey(x.replaceAll("-", "+").replaceAll("_", "/") + "=");
  if (!raw) return null;
  const thumbprint = toBase64(await sha256(utf8(`{"crv":"Ed25519","kty":"OKP","x":"${x}"}`)));
  return { id: thumbprint.replaceAll("+", "-").replaceAll("/", "_").slice(0, 43), raw, retired: false };
}

/** @type {(value: Json | undefined, type: string) => boolean} */
const absentOr = (value, type) => value === undefined || value === null || (typeof value === type && !Array.isArray(value));

/** @param {Json} jwk */
function wellTyped(jwk) {
  if (!isObject(jwk)) return jwk === null;
  const { kid, kty, crv, x, use, alg, retired, rotation } = jwk;
  const statement = isObject(rotation) ? [rotation.old, rotation.new, rotation.signed_at, rotation.sig] : [];
  const texts = [kid, kty, crv, x, use, alg, ...statement];
  return texts.every((text) => absentOr(text, "string")) && absentOr(retired, "boolean") && absentOr(rotation, "object");
}

/**
 * Reads a JSON Web Key Set. It skips keys of other types, unless that leaves none.
 * @param {Uint8Array} bytes
 * @returns {Promise<Key[]>}
 */
export async function readKeys(bytes) {
  const [doc, more] = values(decode(bytes), MAX_KEY_SET);
  if (!isObject(doc) || !("keys" in doc)) {
    throw new Failure("not-a-key-set", `it is ${describe(doc, more !== undefined)}; a key set is {"keys":[…]}`);
  }
  if (!Array.isArray(doc.keys)) throw new Failure("not-a-key-set", 'it has no list of "keys"');
  if (more !== undefined) throw new Failure("not-a-key-set", "more follows the key set; put all the keys in one list");
  /** @type {Key[]} */
  const keys = [];
  const named = new Map();
  for (const [i, jwk] of doc.keys.entries()) {
    const unusable = new Failure("not-a-key-set", `key ${i + 1} is not a usable Ed25519 key`);
    if (!wellTyped(jwk)) throw unusable;
    if (!isObject(jwk) || jwk.kty !== "OKP" || jwk.crv !== "Ed25519") continue;
    const key = await keyFromX(jwk.x);
    if (!key || jwk.kid === "unknown") throw unusable;
    const id = String(jwk.kid || key.id);
    if ((named.get(id) ?? jwk.x) !== jwk.x) throw new Failure("not-a-key-set", "it has two different keys of one name");
    named.set(id, jwk.x);
    keys.push({ id, raw: key.raw, retired: jwk.retired === true, rotation: jwk.rotation });
  }
  if (keys.length === 0 && doc.keys.length > 0) throw new Failure("not-a-key-set", "key 1 is not an Ed25519 key, and neither is any other");
  return keys;
}
