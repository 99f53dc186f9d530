// The form that asks for a token.

import { token } from "./api.js";
import { h, problem } from "./dom.js";

/**
 * @param {() => void} onToken called once a token is stored
 * @param {unknown} [error] why the last token was refused
 */
export function signInForm(onToken, error) {
  // With no name, the token can't be submitted into a URL.
  const input = h("input", { id: "token", type: "password", autocomplete: "off", required: true, pattern: "\\s*[!-~]+\\s*" });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(input.value.trim());
    onToken();
  };
  return h(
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
  );
}
