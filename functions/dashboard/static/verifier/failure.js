/** A check that failed. Its rule is one of those in docs/formats.md. */
export class Failure extends Error {
  /**
   * @param {string} rule
   * @param {string} detail the likely cause
   * @param {{id?: string, seq?: number}} [where] the record at fault
   */
  constructor(rule, detail, where = {}) {
    super(detail);
    this.rule = rule;
    this.recordId = where.id ?? "";
    this.seq = where.seq ?? 0;
  }
}

/** This browser can't make the check, so it says nothing of the file. */
export class Unsupported extends Error {}
