// Keys, hashes and the one signature check, all by WebCrypto.

import { describe } from "./describe.js";
import { Failure, Unsupported } from "./failure.js";
import { decode, isObject, values } from "./json.js";

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** @typedef {{id: string, raw: Bytes}} Key */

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
 * @param {Bytes} raw the public key
 * @param {Bytes} message
 * @param {Bytes} signature
 */
export async function signs(raw, message, signature) {
  try {
    return await subtle().verify("Ed25519", await subtle().importKey("raw", raw, "Ed25519", false, ["verify"]), signature, message);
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

/** @param {unknown} text a public key in standard base64 */
export function publicKey(text) {
  const raw = fromBase64(text, 32);
  const y = raw?.with(31, raw[31] & 0x7f);
  return y && !WEAK.has(hex(y)) && onCurve(y) ? raw : null;
}

/**
 * Reads a JSON Web Key Set.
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
    const x =
      isObject(jwk) && jwk.kty === "OKP" && jwk.crv === "Ed25519" && typeof jwk.x === "string" && /^[\w-]*$/.test(jwk.x) ? jwk.x : "";
    const raw = publicKey(x.replaceAll("-", "+").replaceAll("_", "/") + "=");
    if (!raw || !isObject(jwk) || jwk.kid === "unknown" || [jwk.kid, jwk.use, jwk.alg].some((label) => typeof (label ?? "") !== "string"))
      throw new Failure("not-a-key-set", `key ${i + 1} is not a usable Ed25519 key`);
    const thumbprint = toBase64(await sha256(utf8(`{"crv":"Ed25519","kty":"OKP","x":"${x}"}`)))
      .replaceAll("+", "-")
      .replaceAll("/", "_")
      .slice(0, 43);
    const id = typeof jwk.kid === "string" && jwk.kid ? jwk.kid : thumbprint;
    if ((named.get(id) ?? x) !== x) throw new Failure("not-a-key-set", "it has two different keys of one name");
    named.set(id, x);
    keys.push({ id, raw });
  }
  return keys;
}
