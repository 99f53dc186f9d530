// Signing in, and which view the address names.

import { ApiError, getJson, publishedKeys, token } from "./api.js";
import { fill, find, h, problem } from "./dom.js";
import { closeDrawer, openDrawer, setUpDrawer } from "./drawer.js";
import { hostsView } from "./hosts.js";
import { jobsView } from "./jobs.js";

/** @import {Session} from "./listing.js" */

const main = find("main", HTMLElement);
const tabs = [...document.querySelectorAll("nav [data-view]")];
/** @type {Session | undefined} */
let session;
let view = "";

function route() {
  if (!session) return;
  const job = /^#\/jobs\/([\w.-]+)$/.exec(location.hash)?.[1];
  const wanted = job ? view || "jobs" : location.hash === "#/hosts" ? "hosts" : "jobs";
  if (wanted !== view) {
    view = wanted;
    fill(main, view === "hosts" ? hostsView(session) : jobsView(session));
  }
  for (const tab of tabs) tab.setAttribute("aria-current", tab.getAttribute("data-view") === view ? "page" : "false");
  document.title = `${job ?? (view === "hosts" ? "Hosts" : "Jobs")} · Countersign`;
  if (job) openDrawer(session.org, job);
  else closeDrawer();
}

/** @param {unknown} [error] why the last try failed */
function askForToken(error) {
  // With no name, the token can't be submitted into a URL.
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" });
  const submit = (/** @type {Event} */ event) => (event.preventDefault(), token.set(input.value.trim()), start());
  fill(
    main,
    h(
      "form",
      { class: "sign-in", submit },
      h("h1", {}, "Sign in"),
      h("label", {}, "Read token", input),
      error !== undefined && problem(error),
      h("button", { class: "primary" }, "Sign in"),
      h(
        "p",
        { class: "quiet" },
        "An admin makes one with ",
        h("code", {}, "countersign org token create --scope read"),
        ". It is kept in this tab until you close it.",
      ),
      h("p", { class: "quiet" }, "Were you handed a bundle? ", h("a", { href: "/verify" }, "Check it"), " with no token."),
    ),
  );
  input.focus();
}

async function start() {
  if (!token.get()) return askForToken();
  try {
    const [caller, keys] = await Promise.all([getJson("whoami"), publishedKeys()]);
    if (caller.scope === "attest")
      throw new ApiError(403, { detail: "That is a host's token, which sees only its own records. Use a read token." });
    session = { org: caller.org_id, keys, repos: caller.repos ?? [] };
  } catch (error) {
    if (error instanceof ApiError && error.status < 429) token.set("");
    return askForToken(error);
  }
  for (const tab of tabs) tab.removeAttribute("hidden");
  const signOut = () => {
    token.set("");
    location.reload();
  };
  fill(
    find("#account", HTMLElement),
    h("strong", {}, session.org),
    h("button", { type: "button", class: "small", click: signOut }, "Sign out"),
  );
  route();
}

setUpDrawer(() => {
  location.hash = view === "hosts" ? "#/hosts" : "#/";
});
addEventListener("hashchange", route);
start();
