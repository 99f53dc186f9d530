// The part of the URL after the #. It holds the view and every filter, so a reload, Back and a shared link all keep them.

/**
 * `#/changes/12?repo=x` is {view: "changes", id: "12", query: {repo: "x"}}, and `#/` is the view "overview".
 * @typedef {{view: string, id: string, query: Record<string, string>}} Address
 */
/** @typedef {Record<string, string | number | null | undefined>} Query An empty value is left out. */

/** @param {Query} query */
export function queryString(query) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  return search.size > 0 ? `?${search}` : "";
}

/** @param {string} text is kept as it is if its escapes are broken */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * @param {string} [hash]
 * @returns {Address}
 */
export function parseAddress(hash = location.hash) {
  const [, view, id, search] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const query = Object.fromEntries([...new URLSearchParams(search)].filter(([, value]) => value));
  return { view: view || "overview", id: unescaped(id), query };
}

/**
 * Builds a link's href, as in href("jobs", {outcome: "failed"}) or href("changes", {}, seq).
 * @param {string} view
 * @param {Query} [query]
 * @param {string | number} [id]
 */
export function href(view, query = {}, id = "") {
  const path = view === "overview" ? "" : view;
  return `#/${path}${id === "" ? "" : `/${encodeURIComponent(id)}`}${queryString(query)}`;
}

/**
 * The href of a job's drawer, which opens over any view. Over the list of jobs it keeps the filters.
 * @param {string} job
 */
export function jobHref(job) {
  const { view, query } = parseAddress();
  return href("jobs", view === "jobs" ? query : {}, job);
}

/**
 * Changes some filters and keeps the rest. The view is then built again, and the focus returns to the control with the same id or name.
 * @param {Query} changes
 */
export function changeQuery(changes) {
  const { view, id, query } = parseAddress();
  location.hash = href(view, { ...query, ...changes }, view === "jobs" ? "" : id);
}
