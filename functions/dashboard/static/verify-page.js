// /verify: checks a file that the reader brings. Its one request, for the published keys, is made before any file is.

import { publishedKeys } from "./api.js";
import { check } from "./check.js";
import { fill, find, h, messageOf } from "./dom.js";
import { receipt } from "./receipt.js";
import { readKeys } from "./verifier/verify.js";

const MAX_FILE = 64 << 20;
const [fileInput, keysInput, org] = ["#file", "#keys", "#org"].map((id) => find(id, HTMLInputElement));
const result = find("#result", HTMLElement);
const published = publishedKeys();
published.catch(() => {}); // it is reported if it is needed

/** @param {File} file */
async function read(file) {
  if (file.size > MAX_FILE) throw new Error("it is over 64 MiB; use countersign verify");
  return new Uint8Array(await file.arrayBuffer());
}

async function run() {
  const [file, pinned] = [fileInput.files?.[0], keysInput.files?.[0]];
  const out = h("div", {}, file && h("p", { class: "quiet" }, "Checking…"));
  fill(result, out);
  if (!file) return;
  let reading = pinned ? `The key set ${pinned.name}` : "This site's key set";
  try {
    const keys = await (pinned ? readKeys(await read(pinned)) : published);
    reading = file.name;
    const checked = await check(await read(file), { keys, org: org.value.trim() });
    fill(out, receipt(checked, pinned ? `pinned by ${pinned.name}` : "as this site publishes it; no key set is pinned"));
  } catch (error) {
    fill(out, receipt({ state: "unchecked", why: `${reading} can't be used: ${messageOf(error)}.` }, ""));
  }
}

/** @param {DragEvent} event */
async function drop(event) {
  event.preventDefault();
  const files = [...(event.dataTransfer?.files ?? [])];
  const inputs = await Promise.all(files.map((file) => read(file).then(readKeys).then(() => keysInput, () => fileInput)));
  // Passing over one would hide a damaged key set, or let one file's verdict stand for another's.
  if (new Set(inputs).size < files.length) {
    const why = `Drop one file to check, and at most one key set. Of ${files.map((file) => file.name).join(", ")}, ${inputs.filter((input) => input === keysInput).length || "none"} can be read as a key set.`;
    fill(result, receipt({ state: "unchecked", why }, ""));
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
form.addEventListener("reset", () => fill(result));
form.addEventListener("submit", (event) => (event.preventDefault(), run()));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", drop);
