// /verify: checks a file that the reader brings. Its one request, for the published keys, is made before any file is.

import { publishedKeys } from "./api.js";
import { check } from "./check.js";
import { fill, find, h, messageOf } from "./dom.js";
import { receipt } from "./receipt.js";
import { decode } from "./verifier/json.js";
import { readKeys } from "./verifier/verify.js";

const MAX_FILE = 64 << 20;
const [fileInput, keysInput, hostsInput, checkpointInput, org] = ["#file", "#keys", "#hosts", "#checkpoint", "#org"].map((id) =>
  find(id, HTMLInputElement),
);
const result = find("#result", HTMLElement);
const published = publishedKeys();
published.catch(() => {}); // it is reported if it is needed

/** @param {File} file */
async function read(file) {
  if (file.size > MAX_FILE) throw new Error("it is over 64 MiB; use countersign verify");
  return new Uint8Array(await file.arrayBuffer());
}

/** @param {File} file */
const keySet = (file) => read(file).then(readKeys);

/** @param {File} file a checkpoint, which gets back the line ends that it was signed with */
async function note(file) {
  const lines = decode(await read(file))
    .split(/[\r\n]/)
    .filter((line) => line.trim());
  const signed = lines.findIndex((line) => line.trim().startsWith("— "));
  // Only an extension line, between the root and the signatures, may hold space at its ends.
  return lines.map((line, i) => (i === signed ? "\n" : "") + (i >= 3 && i < signed ? line : line.trim()) + "\n").join("");
}

/**
 * Reads the file in an input, if it has one.
 * @template T
 * @param {HTMLInputElement} input
 * @param {string} what the file is for
 * @param {(file: File) => Promise<T>} reader
 */
async function given(input, what, reader) {
  const file = input.files?.[0];
  return file && { name: file.name, value: await reader(file).catch(unusable(`${what} ${file.name}`)) };
}

/** @param {string} what */
const unusable = (what) => (/** @type {unknown} */ error) => {
  throw new Error(`${what} can't be used: ${messageOf(error)}.`);
};

async function run() {
  const out = h("div", {}, h("p", { class: "quiet" }, fileInput.files?.length ? "Checking…" : "Now give the bundle, record or chain."));
  fill(result, out);
  try {
    const [file, keys, hosts, checkpoint] = await Promise.all([
      given(fileInput, "The file", read),
      given(keysInput, "The key set", keySet),
      given(hostsInput, "The hosts' key set", keySet),
      given(checkpointInput, "The checkpoint", note),
    ]);
    if (!file) return;
    const options = {
      keys: keys?.value ?? (await published.catch(unusable("This site's key set"))),
      hosts: hosts?.value,
      checkpoint: checkpoint?.value,
      org: org.value.trim(),
    };
    const sources = {
      file: file.name,
      keys: keys ? `pinned by ${keys.name}` : "as this site publishes it; no key set is pinned",
      hosts: hosts && `pinned by ${hosts.name}`,
    };
    fill(out, receipt(await check(file.value, options), sources));
  } catch (error) {
    fill(out, receipt({ state: "unchecked", why: messageOf(error) }));
  }
  out.firstElementChild?.scrollIntoView({ block: "nearest" }); // on a phone it lies below the form
}

/** @param {File} file one that was dropped. The hosts' keys look like the control plane's, so they need their own box. */
async function inputFor(file) {
  if (await keySet(file).catch(() => false)) return keysInput;
  return /^— /m.test(await note(file).catch(() => "")) ? checkpointInput : fileInput;
}

/** @param {DragEvent} event */
async function drop(event) {
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const inputs = event.target === hostsInput && files.length === 1 ? [hostsInput] : await Promise.all(files.map(inputFor));
  // Passing over one would hide a damaged key set, or let one file's verdict stand for another's.
  const twins = files.filter((_, i) => inputs.indexOf(inputs[i]) !== inputs.lastIndexOf(inputs[i]));
  if (twins.length > 0) {
    const why =
      "Drop one file to check, and at most one key set and one checkpoint; the hosts' keys go in their own box. " +
      `These can't be told apart: ${twins.map((file) => file.name).join(", ")}.`;
    fill(result, receipt({ state: "unchecked", why }));
    return;
  }
  files.forEach((file, i) => {
    const one = new DataTransfer();
    one.items.add(file);
    inputs[i].files = one.files;
  });
  run();
}

const form = find("#files", HTMLFormElement);
form.addEventListener("change", run);
org.addEventListener("input", () => fill(result, h("p", { class: "quiet" }, "Press Enter to check.")));
form.addEventListener("reset", () => fill(result));
form.addEventListener("submit", (event) => (event.preventDefault(), run()));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", drop);
