// The control plane's API. The token lives in this tab's session storage, and travels only in a header.

import { Unsupported, readKeys } from "./verifier/verify.js";

const STORED = "countersign.token";

/** An answer other than 200. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string}} problem
   */
  constructor(status, problem) {
    const cause = status === 202 ? "The job is accepted and not sealed yet" : `The control plane answered HTTP ${status}`;
    super(problem.detail ?? `${cause}. Try again in a moment.`);
    this.status = status;
    this.code = problem.code ?? "";
  }
}

export const token = {
  get: () => sessionStorage.getItem(STORED) ?? "",
  /** @param {string} value empty to sign out */
  set: (value) => (value ? sessionStorage.setItem(STORED, value) : sessionStorage.removeItem(STORED)),
};

/**
 * @param {string} path
 * @param {Record<string, string>} [headers]
 */
async function fetchBytes(path, headers) {
  // The key set may be cached for minutes, and a copy from before a rotation lacks the new key.
  const answer = await fetch(path, { headers, redirect: "error", cache: "no-cache" }).catch(() => {
    throw new Error("The control plane can't be reached. Check your connection, and try again.");
  });
  if (answer.status !== 200) throw new ApiError(answer.status, await answer.json().catch(() => ({})));
  return new Uint8Array(await answer.arrayBuffer());
}

/**
 * @param {string} path below /api/v1/
 * @param {Record<string, string | number | null>} [query] less its empty values
 */
export function get(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  return fetchBytes(`/api/v1/${path}${search.size ? "?" : ""}${search}`, { Authorization: `Bearer ${token.get()}` });
}

/**
 * @param {string} path
 * @param {Record<string, string | number | null>} [query]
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
