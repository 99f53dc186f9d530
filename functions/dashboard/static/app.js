// The session, and which view the address names.

import { href, parseAddress } from "./address.js";
import { ApiError, apiEvents, cancelRequests, getJson, publishedKeys, token } from "./api.js";
import { changesView } from "./changes.js";
import { fill, find, h } from "./dom.js";
import { closeDrawer, openDrawer, setUpDrawer } from "./drawer.js";
import { hostsView } from "./hosts.js";
import { jobsView } from "./jobs.js";
import { overviewView } from "./overview.js";
import { signInForm } from "./signin.js";
import { empty, load } from "./states.js";

/** @import {Address} from "./address.js" */
/** @import {Child} from "./dom.js" */
/** @import {Session} from "./listing.js" */
/** @typedef {{name: string, title: string, build: (session: Session, address: Address) => Child | Child[]}} View */

/** @type {View[]} in the order of their tabs; each one's style sheet is named in ../link.go */
const VIEWS = [
  { name: "overview", title: "Overview", build: overviewView },
  { name: "changes", title: "Changes", build: changesView },
  { name: "jobs", title: "Jobs", build: jobsView },

  { name: "hosts", title: "Hosts", build: hostsView },
];

/** @type {View} */
const MISSING = {
  name: "",
  title: "No such page",
  build: () => empty("No such page", h("p", {}, "Check the address, or go to ", h("a", { href: "#/" }, "the first page"), ".")),
};

const main = find("main", HTMLElement);
const tabs = find("#tabs", HTMLElement);
const account = find("#account", HTMLElement);
/** @type {Session | undefined} */
let session;
/** @type {Address | undefined} of the view in main, which a job's drawer may cover */
let shown;

const hrefOf = (/** @type {Address} */ { view, query, id }) => href(view, query, id);
const viewAt = (/** @type {Address} */ { view }) => VIEWS.find(({ name }) => name === view) ?? MISSING;

function route() {
  if (!session) return;
  const address = parseAddress();
  const job = address.view === "jobs" ? address.id : "";
  const below = job ? { ...address, id: "" } : address;
  // A job's bare address opens over whatever is shown.
  const wanted = job && shown && Object.keys(address.query).length === 0 ? shown : below;
  if (!job) closeDrawer();
  if (!shown || hrefOf(wanted) !== hrefOf(shown)) show(session, wanted);
  document.title = `${job || viewAt(wanted).title} · Countersign`;
  if (job) openDrawer(session.org, job);
}

/**
 * @param {Session} session
 * @param {Address} address
 */
function show(session, address) {
  const view = viewAt(address);
  const samePage = shown?.view === address.view && shown.id === address.id;
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  shown = address;
  cancelRequests();
  fill(main, view.build(session, address));
  for (const tab of tabs.children) tab.setAttribute("aria-current", tab.getAttribute("href") === href(view.name) ? "page" : "false");
  if (!samePage) scrollTo(0, 0);
  if (focused) ((samePage && counterpart(focused)) || main).focus({ preventScroll: true });
}

/** @param {Element} control of a view that has been built again */
function counterpart(control) {
  const attribute = ["id", "name", "aria-label"].find((name) => control.hasAttribute(name));
  const found = attribute && main.querySelector(`[${attribute}="${CSS.escape(control.getAttribute(attribute) ?? "")}"]`);
  return found instanceof HTMLElement && found.checkVisibility() ? found : undefined;
}

/** Takes all that the token showed off the page. */
function clear() {
  cancelRequests();
  session = undefined;
  shown = undefined;
  closeDrawer();
  for (const part of [main, tabs, account, find("#drawer", HTMLElement)]) fill(part);
  document.title = "Countersign";
}

/** @param {unknown} [error] why the token was refused */
function signOut(error) {
  token.set("");
  clear();
  fill(main, signInForm(start, error));
  find("#token", HTMLElement).focus();
}

/** Only a refusal signs the reader out. After any other failure the token may still be good. */
async function identify() {
  try {
    const [caller, keys] = await Promise.all([getJson("whoami"), publishedKeys()]);
    if (caller.scope === "attest") signOut("That is a host's token, which sees only its own records. Use a read token.");
    return { org: caller.org_id, keys, repos: caller.repos ?? [] };
  } catch (error) {
    if (error instanceof ApiError && error.status === 403 && error.code) signOut(error);
    throw error;
  }
}

function start() {
  if (!token.get()) return signOut();
  clear();
  const leave = h("button", { type: "button", class: "small", click: () => signOut() }, "Sign out");
  fill(account, leave);
  const enter = (/** @type {Session} */ identified) => {
    session = identified;
    fill(tabs, VIEWS.map(({ name, title }) => h("a", { href: href(name) }, title)));
    account.prepend(h("strong", {}, session.org));
    route();
    return undefined;
  };
  fill(main, load(identify, enter));
}

setUpDrawer(() => {
  if (shown) location.hash = hrefOf(shown);
});
apiEvents.addEventListener("refused", (event) => signOut(/** @type {CustomEvent} */ (event).detail));
addEventListener("hashchange", route);
// Back can restore a page from the browser's memory after the reader has signed out on a later one, so none is left there with content.
addEventListener("pagehide", clear);
addEventListener("pageshow", ({ persisted }) => persisted && start());
find("#skip", HTMLElement).addEventListener("click", () => main.focus());
start();
