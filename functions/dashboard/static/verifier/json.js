// JSON as the verifier must read it. JSON.parse keeps the last of two members,
// and takes lone surrogates and rounded numbers, so two texts would get one hash.

import { GET_AGAIN, badEncoding, otherText } from "./describe.js";
import { Failure } from "./failure.js";

/** @typedef {null | boolean | number | string | Json[] | {[name: string]: Json}} Json */
/** @typedef {{[name: string]: Json}} JsonObject */

export const MAX_DEPTH = 32;
const MAX_TEXT = 2 << 20;
const PIECE = 4 << 20;

const SPACE = /[ \t\r\n]*/y;
// Joining files leaves byte-order marks between their values.
const GAP = /[ \t\r\n\ufeff]*/y;
const SCALAR = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

/**
 * Returns a reader of a file's pieces as people save them: UTF-8 or, by its byte-order mark, UTF-16.
 * @param {Uint8Array} start the first piece
 * @returns {(piece: Uint8Array, more?: boolean) => string}
 */
function decoderFor(start) {
  const mark = start[0] * 256 + start[1];
  const utf16 = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "";
  const decoder = new TextDecoder(utf16 || "utf-8", { fatal: true });
  return (piece, more = false) => {
    try {
      return decoder.decode(piece, { stream: more });
    } catch {
      throw (!utf16 && piece === start && otherText(new TextDecoder().decode(start.subarray(0, 4096)))) || badEncoding();
    }
  };
}

/** @param {Uint8Array} bytes a whole file */
export const decode = (bytes) => decoderFor(bytes)(bytes);

/**
 * @param {Json | undefined} value
 * @returns {value is JsonObject}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * @param {Json | undefined} value
 * @returns {number} how deep its objects and arrays nest
 */
export const depthOf = (value) =>
  typeof value === "object" && value !== null
    ? 1 +
      Object.values(value)
        .map(depthOf)
        .reduce((a, b) => Math.max(a, b), 0)
    : 0;

/**
 * Returns the RFC 8785 form, whose strings, numbers and order are JavaScript's own.
 * @param {Json} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  return `{${Object.keys(value)
    .sort()
    .map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`)
    .join(",")}}`;
}

/**
 * Yields a text's top-level values. Objects have no prototype, so that any name is only a name.
 * @param {string} text
 * @param {number} [limit] the most bytes that one may take
 * @returns {Generator<Json>}
 */
export function* values(text, limit = MAX_TEXT) {
  const reader = new Reader(text, limit);
  reader.match(GAP);
  for (let first = true; reader.at < text.length; first = false) {
    yield reader.next(first);
    reader.match(GAP);
  }
}

/**
 * Yields a file's top-level values, each with the line that it starts on and the share of the file before it.
 * It holds a few MiB of the file at a time.
 * @param {Uint8Array | Blob} file
 * @returns {AsyncGenerator<{doc: Json, line: number, share: number}>}
 */
export async function* stream(file) {
  const size = file instanceof Blob ? file.size : file.length;
  const reader = new Reader("", MAX_TEXT);
  let [read, decoder] = [0, /** @type {ReturnType<typeof decoderFor> | undefined} */ (undefined)];
  for (let first = true; ; first = false) {
    reader.match(GAP);
    // With more than the limit at hand, a value that runs past the end is too large, and no other is ever split.
    while (read < size && reader.text.length - reader.at <= MAX_TEXT) {
      const end = Math.min(read + PIECE, size);
      const piece = file instanceof Blob ? new Uint8Array(await file.slice(read, end).arrayBuffer()) : file.subarray(read, end);
      decoder ??= decoderFor(piece);
      reader.append(decoder(piece, end < size), end < size);
      reader.match(GAP);
      read = end;
    }
    if (reader.at >= reader.text.length) return;
    const line = reader.line();
    const share = ((read / size) * (reader.dropped + reader.at)) / (reader.dropped + reader.text.length);
    yield { doc: reader.next(first), line, share };
  }
}

/** @param {number} limit */
const tooLarge = (limit) => new Failure("too-large", `one JSON value is over the limit of ${limit >> 20} MiB`);

/** @param {string} number */
function inRange(number) {
  const size = Math.abs(Number(number));
  if (size !== 2 ** 53) return size < 2 ** 53;
  // 2^53+1 rounds to the limit, so compare the digits.
  return number.length <= 64 && number.replace(/[eE].*|[-.]/g, "").replace(/^0+|0+$/g, "") <= String(2 ** 53);
}

class Reader {
  /**
   * @param {string} text
   * @param {number} limit
   */
  constructor(text, limit) {
    this.limit = limit;
    this.text = text;
    this.at = 0;
    this.start = 0;
    this.more = false; // whether the file goes on after the text
    this.dropped = 0; // the characters before the text
    this.lines = 1;
    this.lineEnd = text.indexOf("\n"); // the first that is not counted
  }

  /** Returns the number of the line that it has reached. */
  line() {
    for (; this.lineEnd >= 0 && this.lineEnd < this.at; this.lineEnd = this.text.indexOf("\n", this.lineEnd + 1)) this.lines++;
    return this.lines;
  }

  /**
   * Drops what has been read, and takes the file's next piece.
   * @param {string} text
   * @param {boolean} more
   */
  append(text, more) {
    this.line();
    this.dropped += this.at;
    this.text = this.text.slice(this.at) + text;
    this.at = 0;
    this.lineEnd = this.text.indexOf("\n");
    this.more = more;
  }

  /** @param {boolean} first whether this is the file's first value */
  next(first) {
    const { text, limit, at: start } = this;
    this.start = start;
    let value;
    try {
      value = this.value(1);
      // A character takes up to three bytes.
      if (3 * (this.at - start) > limit && new TextEncoder().encode(text.slice(start, this.at)).length > limit) throw tooLarge(limit);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const failure =
        error.rule === "syntax" ? (otherText(text.slice(start)) ?? new Failure("syntax", `${error.message}; ${GET_AGAIN}`)) : error;
      failure.line = this.line();
      throw failure;
    }
    // "404 page not found" starts with a value.
    const mistake = first && !"{[".includes(text[start]) && otherText(text.slice(start));
    if (mistake) throw mistake;
    return value;
  }

  /** @param {RegExp} pattern */
  match(pattern) {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0] ?? "";
    this.at += found.length;
    return found;
  }

  /** @returns {string | undefined} */
  peek() {
    this.match(SPACE);
    return this.text[this.at];
  }

  /** @param {string} mark */
  take(mark) {
    const found = this.peek() === mark;
    if (found) this.at++;
    return found;
  }

  broken() {
    if (this.at < this.text.length) return new Failure("syntax", `not valid JSON at character ${this.dropped + this.at}`);
    return this.more ? tooLarge(this.limit) : new Failure("syntax", "the JSON ends early: the file was probably cut short");
  }

  /**
   * @param {number} depth
   * @returns {Json}
   */
  value(depth) {
    const next = this.peek();
    if (this.at - this.start > this.limit) throw tooLarge(this.limit);
    if (next === '"') return this.string();
    if (next !== "{" && next !== "[") {
      const scalar = this.match(SCALAR);
      if (!scalar) throw this.broken();
      if (/\d$/.test(scalar) && !inRange(scalar))
        throw new Failure("number-range", "a number is beyond ±2^53, where JSON readers disagree");
      return JSON.parse(scalar);
    }
    // A bundle holds its records three levels down.
    if (depth > MAX_DEPTH + 3) throw new Failure("too-deep", `nested more than ${MAX_DEPTH} levels deep`);
    this.at++;
    /** @type {Json[] | JsonObject} */
    const into = next === "[" ? [] : Object.create(null);
    const close = next === "[" ? "]" : "}";
    if (this.take(close)) return into;
    do {
      if (Array.isArray(into)) into.push(this.value(depth + 1));
      else this.member(into, depth);
    } while (this.take(","));
    if (!this.take(close)) throw this.broken();
    return into;
  }

  /**
   * @param {JsonObject} into
   * @param {number} depth
   */
  member(into, depth) {
    if (this.peek() !== '"') throw this.broken();
    const name = this.string();
    if (name in into) throw new Failure("duplicate-member", `the member ${JSON.stringify(name.slice(0, 80))} appears twice`);
    if (!this.take(":")) throw this.broken();
    into[name] = this.value(depth + 1);
  }

  string() {
    let end = this.at + 1;
    while (end < this.text.length && this.text[end] !== '"') end += this.text[end] === "\\" ? 2 : 1;
    /** @type {string} */
    let text;
    try {
      text = JSON.parse(this.text.slice(this.at, end + 1));
    } catch {
      if (end >= this.text.length) this.at = end;
      throw this.broken();
    }
    if (!text.isWellFormed()) throw new Failure("encoding", "a string holds a lone surrogate");
    this.at = end + 1;
    return text;
  }
}
