/** @typedef {"keys" | "hosts" | "org" | "checkpoint" | "after"} Option */

/** A check that failed. Its rule is one of those in docs/formats.md. */
export class Failure extends Error {
  /**
   * @param {string} rule
   * @param {string} detail the likely cause
   * @param {{id?: string, seq?: number, line?: number}} [where] the record at fault
   */
  constructor(rule, detail, where = {}) {
    super(detail);
    this.rule = rule;
    this.recordId = where.id ?? "";
    this.seq = where.seq ?? 0;
    this.line = where.line ?? 0;
    /** @type {Option | undefined} what the file was held to, if the fault may lie there and not in the file */
    this.option = undefined;
    /** The id of the key that was looked for and not found. */
    this.keyId = "";
  }

  /** @param {Option} option */
  against(option) {
    this.option = option;
    return this;
  }
}

/** This browser can't make the check, so it says nothing of the file. */
export class Unsupported extends Error {}
