// The page's end of verify-worker.js.

/** @import {Options, Progress} from "./verifier/verify.js" */
/** @import {Outcome} from "./verify-worker.js" */

const ADDRESS = "/assets/linked/verify-worker.js";
// The Content-Security-Policy allows this one policy, and it gives this one address.
const policy = Object(globalThis).trustedTypes?.createPolicy("verify-worker", { createScriptURL: () => ADDRESS });

let id = 0;
/** @type {{resolve: (outcome: Outcome) => void, onProgress: (progress: Progress) => void} | undefined} */
let waiting;
/** @type {Worker | undefined} */
let worker = start();

function start() {
  const started = new Worker(policy?.createScriptURL("") ?? ADDRESS, { type: "module" });
  started.addEventListener("message", ({ data }) => {
    if (data.id !== id) return;
    if (data.progress) waiting?.onProgress(data.progress);
    else waiting?.resolve(data.outcome);
  });
  started.addEventListener("error", () => {
    started.terminate();
    worker = undefined;
    waiting?.resolve({ trouble: "the page's verifier didn't load, or stopped" });
  });
  return started;
}

/**
 * Checks a file, in place of any check under way.
 * @param {Blob} file
 * @param {Options} options
 * @param {(progress: Progress) => void} onProgress
 * @returns {Promise<Outcome>}
 */
export function checkFile(file, options, onProgress) {
  stopCheck();
  worker ??= start();
  worker.postMessage({ id, file, options });
  return new Promise((resolve) => {
    waiting = { resolve, onProgress };
  });
}

export function stopCheck() {
  id++;
  worker?.postMessage({ id });
  waiting?.resolve({ cancelled: true });
}
