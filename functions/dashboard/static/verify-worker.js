// Runs the verifier off the main thread. A new message stops the check under way, so cancelling needs no new worker and no request.

import { Failure, verify } from "./verifier/verify.js";

/** @import {Options, Progress, Verdict} from "./verifier/verify.js" */

/** @typedef {Omit<Failure, "against" | "name">} Refusal a Failure, as it crosses to the page */
/** @typedef {{verdict?: Verdict, refusal?: Refusal, trouble?: string, cancelled?: true}} Outcome one of these */

const REPORT_EVERY_MS = 100;
let current = 0;

addEventListener("message", async (/** @type {MessageEvent<{id: number, file?: Blob, options: Options}>} */ { data }) => {
  const { id, file, options } = data;
  current = id;
  if (!file) return;
  let reported = 0;
  /** @param {Progress} progress */
  function onProgress(progress) {
    if (id !== current) throw new Error("cancelled");
    if (Date.now() - reported < REPORT_EVERY_MS) return;
    reported = Date.now();
    postMessage({ id, progress });
  }
  try {
    postMessage({ id, outcome: { verdict: await verify(file, { ...options, allowUnsigned: true, allowDoubt: true, onProgress }) } });
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    postMessage({ id, outcome: error instanceof Failure ? { refusal: { ...error, message } } : { trouble: message } });
  }
});
