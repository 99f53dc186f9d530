// The control plane's API. The token lives in this tab's session storage, and travels only in a header.

import { queryString } from "./address.js";
import { Unsupported, readKeys } from "./verifier/verify.js";

/** @import {Query} from "./address.js" */

const STORED = "countersign.token";
// A new AWS account runs 10 functions at once, and the hosts need their share.
const AT_ONCE = 4;
// API Gateway gives up after 29 seconds, so no answer comes later.
const TIMEOUT_MS = 30_000;
const RETRIES = 3;
const LONGEST_WAIT_S = 30;

/** An answer other than 200. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string}} problem
   */
  constructor(status, problem) {
    const cause = status === 202 ? "The job is accepted and not sealed yet" : `The control plane answered HTTP ${status}`;
    super(problem.detail ? forReader(problem.detail) : `${cause}. Try again in a moment.`);
    this.status = status;
    this.code = problem.code ?? "";
    // A 503 with no code is the gateway's, when Lambda has no function to spare.
    this.throttled = status === 429 || (status === 503 && !this.code);
  }
}

/** @param {string} detail tells a program's user where the token goes, and a page's reader has a form for it */
const forReader = (detail) =>
  detail
    .replace(/(; check|, to put in) KIWI_TOKEN/, "")
    .replace("set KIWI_TOKEN to", "sign in with")
    .replace("KIWI_API_URL is the one", "this is the control plane");

/** Reports "throttled", whose detail is the seconds until the retry, and "refused", whose detail is the ApiError about the token. */
export const apiEvents = new EventTarget();

export const token = {
  get: () => sessionStorage.getItem(STORED) ?? "",
  /** @param {string} value empty to sign out */
  set: (value) => (value ? sessionStorage.setItem(STORED, value) : sessionStorage.removeItem(STORED)),
};

let view = new AbortController();

/** Is aborted when the reader leaves the view that is shown now. */
export const viewSignal = () => view.signal;

/** Ends every request that is under way or waiting. */
export function cancelRequests() {
  view.abort();
  view = new AbortController();
}

let running = 0;
/** @type {((value?: unknown) => void)[]} */
const queue = [];

/**
 * @template T
 * @param {() => Promise<T>} work
 */
async function inTurn(work) {
  if (running < AT_ONCE) running++;
  else await new Promise((resolve) => queue.push(resolve));
  try {
    return await work();
  } finally {
    const next = queue.shift();
    if (next) next();
    else running--;
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} headers
 * @param {AbortSignal} left
 */
async function fetchOnce(path, headers, left) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), TIMEOUT_MS);
  try {
    // The key set may be cached for minutes, and a copy from before a rotation lacks the new key.
    const answer = await fetch(path, { headers, redirect: "error", cache: "no-cache", signal: AbortSignal.any([left, late.signal]) });
    const body = new Uint8Array(await answer.arrayBuffer());
    return { status: answer.status, retryAfter: Number(answer.headers.get("Retry-After")), body };
  } catch (cause) {
    left.throwIfAborted();
    if (late.signal.aborted) throw new Error(`The control plane gave no answer in ${TIMEOUT_MS / 1000} seconds.`, { cause });
    throw new Error("The control plane can't be reached. Check your connection, and try again.", { cause });
  } finally {
    clearTimeout(timer);
  }
}

/** @param {Uint8Array} body may come from a gateway or a proxy */
function problemIn(body) {
  try {
    const { code, detail } = JSON.parse(new TextDecoder().decode(body));
    return typeof detail === "string" ? { code, detail } : { code };
  } catch {
    return {};
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} [headers]
 */
async function fetchBytes(path, headers = {}) {
  const left = viewSignal();
  for (let retries = 0; ; retries++) {
    const { status, retryAfter, body } = await inTurn(() => fetchOnce(path, headers, left));
    if (status === 200) return body;
    const error = new ApiError(status, problemIn(body));
    if (status === 401 && headers.Authorization) apiEvents.dispatchEvent(new CustomEvent("refused", { detail: error }));
    const seconds = retryAfter > 0 ? retryAfter : 2 ** retries;
    if (!error.throttled || retries === RETRIES || seconds > LONGEST_WAIT_S) throw error;
    apiEvents.dispatchEvent(new CustomEvent("throttled", { detail: seconds }));
    // Requests that were refused together must not return together.
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000 + Math.random() * 250));
  }
}

/**
 * Waits its turn, retries when throttled, gives up on a silent server, and is cancelled when the reader leaves the view.
 * @param {string} path below /api/v1/
 * @param {Query} [query]
 */
export const get = (path, query = {}) => fetchBytes(`/api/v1/${path}${queryString(query)}`, { Authorization: `Bearer ${token.get()}` });

/**
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export const getJson = async (path, query) => JSON.parse(new TextDecoder().decode(await get(path, query)));

/** Returns the keys that this control plane publishes. A browser that can't read them gets none, and each check then says why. */
export async function publishedKeys() {
  return readKeys(await fetchBytes("/.well-known/kiwi-signing-keys.json")).catch((error) => {
    if (error instanceof Unsupported) return [];
    throw error;
  });
}
