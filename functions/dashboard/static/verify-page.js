// /verify: checks a file that the reader brings. Its requests, for the published keys and the worker, are made before any file is.

import { publishedKeys } from "./api.js";
import { fill, find, h, messageOf } from "./dom.js";
import { decode } from "./verifier/json.js";
import { readKeys } from "./verifier/verify.js";
import { Trouble, failed, notChecked, passed, troubleIn } from "./verify-result.js";
import { Slot } from "./verify-slot.js";
import { checkFile, stopCheck } from "./verify-thread.js";

/** @import {Child} from "./dom.js" */
/** @import {Options, Progress} from "./verifier/verify.js" */

const MAX_PIN = 16 << 20;
/** A file up to this size is checked again at each change of a field. */
const QUICK = 1 << 20;
const WATCH_EVERY_MS = 1000;

const form = find("#files", HTMLFormElement);
const result = find("#result", HTMLElement);
const [org, after] = ["#org", "#after"].map((id) => find(id, HTMLInputElement));
const subject = new Slot("file", "The file", changed);
const keys = new Slot("keys", "The key set", changed);
const hosts = new Slot("hosts", "The hosts' key set", changed);
const checkpoint = new Slot("checkpoint", "The checkpoint", changed);
const slots = [subject, keys, hosts, checkpoint];

/** Counts what has been shown, so that an answer to an earlier state of the form is dropped. */
let turn = 0;
/** When the files behind a verdict are next read whole. */
let nextReading = 0;
/** @type {ReturnType<typeof publishedKeys> | undefined} */
let published;
siteKeys().catch(() => {}); // it is asked for again, and reported, if it is needed

function siteKeys() {
  published ??= publishedKeys().catch((error) => {
    published = undefined;
    throw new Trouble("This site's key set didn't load", `${messageOf(error)} You can also give a saved copy.`);
  });
  return published;
}

/** @param {File} file */
async function read(file) {
  if (file.size > MAX_PIN) throw new Error("it is over 16 MiB");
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
 * Reads the file in a slot, if it has one.
 * @template T
 * @param {Slot} slot
 * @param {(file: File) => Promise<T>} reader
 */
async function given({ file, what, id }, reader) {
  try {
    return file && (await reader(file));
  } catch (error) {
    throw new Trouble(`${what} can't be used`, `${what} ${file?.name} can't be used: ${messageOf(error)}.`, id);
  }
}

/** @returns {Promise<Options>} */
async function readOptions() {
  if (!/^\d{0,15}$/.test(after.value.trim()))
    throw new Trouble("“After seq” can't be used", "Enter the number that was given to export --after, or leave it empty.", "after");
  return {
    org: org.value.trim(),
    after: Number(after.value),
    hosts: await given(hosts, keySet),
    checkpoint: await given(checkpoint, note),
    keys: (await given(keys, keySet)) ?? (await siteKeys()),
  };
}

class Stale extends Trouble {}

/** @param {boolean} whole see Slot.stale */
async function requireFresh(whole) {
  for (const slot of slots) {
    if (!(await slot.stale(whole))) continue;
    const why = `${slot.file?.name} was changed or moved after you chose it, or can't be read. Choose it again.`;
    throw new Stale(`${slot.what} has changed`, why, slot.id);
  }
}

/**
 * Replaces what the page says, and stops whatever was working toward it.
 * @param {...(Child | Child[])} content
 */
function show(...content) {
  stopCheck();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  const focused = result.contains(document.activeElement);
  fill(result, ...content);
  if (focused) find("#files [type=submit]", HTMLElement).focus({ preventScroll: true });
  return ++turn;
}

/** @param {string} text */
const say = (text) => show(h("p", { class: "quiet" }, text));

/** @param {unknown} error */
function showTrouble(error) {
  const trouble = error instanceof Trouble ? error : new Trouble("Not checkable", `Nothing was checked: ${messageOf(error)}.`);
  show(notChecked(trouble, !trouble.field && h("button", { type: "button", click: run }, "Try again")));
  if (trouble.field) find(`#${trouble.field}`, HTMLElement).setAttribute("aria-invalid", "true");
}

/** @param {File} file */
function meter(file) {
  const bar = h("progress", { "aria-label": "Share of the file read" });
  const count = h("p", { class: "quiet", "aria-live": "off" });
  const cancel = h("button", { type: "button", click: () => say("Cancelled, so the file is not verified.") }, "Cancel");
  return {
    element: h("section", { class: "part checking" }, h("p", {}, `Checking ${file.name}…`), bar, count, cancel),
    /** @param {Progress} progress */
    update({ records, share, again }) {
      bar.value = share;
      fill(count, `${records.toLocaleString()} records ${again ? "read again, to apply later revocations and enrolments" : "checked"}`);
    },
  };
}

/**
 * @param {File} file
 * @param {Options} options
 * @param {(progress: Progress) => void} onProgress
 */
async function answer(file, options, onProgress) {
  const { verdict, refusal, trouble, cancelled } = await checkFile(file, options, onProgress);
  if (cancelled) return [];
  await requireFresh(true);
  const sources = {
    file: file.name,
    keys: keys.file ? `pinned by ${keys.file.name}` : "as this site publishes it; no key set is pinned",
    hosts: hosts.file && `pinned by ${hosts.file.name}`,
  };
  if (verdict) return passed(verdict, options, sources);
  if (!refusal) throw new Error(trouble);
  const elsewhere = await troubleIn(refusal, file, options);
  if (!elsewhere) return failed(refusal, sources);
  if (elsewhere.field === "keys" && !keys.file) published = undefined; // the key may have been rotated since the page loaded
  throw elsewhere;
}

async function run() {
  const { file } = subject;
  if (!file) {
    say("Now give the bundle, record or chain.");
    return;
  }
  const progress = meter(file);
  const mine = show(progress.element);
  progress.element.scrollIntoView({ block: "nearest" }); // on a phone it lies below the form
  try {
    await requireFresh(false);
    const options = await readOptions();
    if (mine !== turn) return;
    const content = await answer(file, options, progress.update);
    if (mine !== turn) return;
    watch(show(content));
  } catch (error) {
    if (mine !== turn) return;
    showTrouble(error);
    if (!(error instanceof Stale)) watch(turn);
  }
  result.firstElementChild?.scrollIntoView({ block: "nearest" });
}

const pause = () => new Promise((resolve) => setTimeout(resolve, WATCH_EVERY_MS));

/** @param {number} mine the turn of a verdict or of trouble, which is withdrawn when one of its files changes */
async function watch(mine) {
  nextReading = 0;
  try {
    for (await pause(); mine === turn; await pause()) {
      const start = performance.now();
      const whole = start >= nextReading && !document.hidden;
      await requireFresh(whole);
      // Reading a large file again takes at most a tenth of the time.
      if (whole) nextReading = start + 10 * (performance.now() - start);
    }
  } catch (error) {
    if (mine === turn) showTrouble(error);
  }
}

/** @param {...Slot} which */
function changed(...which) {
  if (which.includes(subject) || (subject.file?.size ?? 0) <= QUICK) run();
  else say("Press Check when the fields are as you want them.");
}

/** @param {File} file one that was dropped outside the boxes. The hosts' keys look like the control plane's, so they need their own. */
async function slotFor(file) {
  if (file.size > QUICK) return subject;
  if (await keySet(file).catch(() => false)) return keys;
  return /^— /m.test(await note(file).catch(() => "")) ? checkpoint : subject;
}

/** @param {DragEvent} event */
const aimedAt = ({ target }) => slots.find(({ box }) => target instanceof Node && box.contains(target));

/** @param {Slot} [slot] */
const highlight = (slot) => slots.forEach(({ box }) => box.classList.toggle("aimed", box === slot?.box));

/** @param {DragEvent} event */
async function drop(event) {
  const files = [...(event.dataTransfer?.files ?? [])];
  highlight();
  if (files.length === 0) return;
  event.preventDefault();
  const aim = files.length === 1 ? aimedAt(event) : undefined;
  const mine = show();
  const targets = aim ? [aim] : await Promise.all(files.map(slotFor));
  if (mine !== turn) return;
  // Passing over one would hide a damaged key set, or let one file's verdict stand for another's.
  const twins = files.filter((_, i) => targets.indexOf(targets[i]) !== targets.lastIndexOf(targets[i]));
  const pinned = !aim && targets.find((slot) => slot !== subject && slot.file);
  if (twins.length > 0) {
    const why =
      "Drop one file to check, and at most one key set and one checkpoint; the hosts' keys go in their own box. " +
      `These can't be told apart: ${twins.map((file) => file.name).join(", ")}.`;
    showTrouble(new Trouble("Nothing was taken", why, subject.id));
  } else if (pinned) {
    const why = `${pinned.what} is already ${pinned.file?.name}. To replace it, drop the new one alone on its box.`;
    showTrouble(new Trouble("Nothing was taken", why, pinned.id));
  } else {
    files.forEach((file, i) => targets[i].set(file));
    changed(...targets);
  }
}

for (const input of [org, after]) input.addEventListener("input", () => say("Press Enter to check."));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
form.addEventListener("reset", () => {
  for (const slot of slots) slot.set(undefined);
  show();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  highlight(aimedAt(event));
});
addEventListener("dragleave", () => highlight());
addEventListener("drop", drop);
addEventListener("focus", () => {
  nextReading = 0; // the reader may be back from an editor
});
// Back may bring the page as it was left. Its files may have changed since, so its verdict doesn't come back with it.
addEventListener("pagehide", () => (subject.file ? say("Press Check to check the file again.") : show()));
