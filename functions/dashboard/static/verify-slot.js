// A box of the verify page that holds one file.

import { fill, find } from "./dom.js";
import { Unsupported } from "./verifier/failure.js";
import { hex, sha256 } from "./verifier/keys.js";

const BLOCK = 1 << 20;

/** Lets the page draw and answer, which reading and hashing alone may not. A timer would crawl in a hidden tab. */
const nextTask = () =>
  new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });

/**
 * Hashes a file as it is now. Chromium refuses to read one that has changed since it was chosen. Firefox reads the new content
 * but keeps the old size and time, and only a stream of the whole file reaches what was appended.
 * @param {File} file
 * @param {AbortSignal} signal
 */
async function fingerprint(file, signal) {
  const reader = file.stream().pipeThrough(new TransformStream(), { signal }).getReader();
  const block = new Uint8Array(BLOCK); // the stream's chunks differ from one reading to the next
  let sum = await sha256();
  let size = 0;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    for (let rest = chunk.value; rest.length > 0; ) {
      const part = rest.subarray(0, BLOCK - (size % BLOCK));
      block.set(part, size % BLOCK);
      size += part.length;
      rest = rest.subarray(part.length);
      if (size % BLOCK > 0) continue;
      sum = await sha256(sum, block);
      await nextTask();
    }
  }
  if (size !== file.size) throw new Error("its size has changed");
  return hex(await sha256(sum, block));
}

export class Slot {
  /** @type {File | undefined} */
  file;
  /** @type {Promise<string> | undefined} the file's fingerprint */
  asChosen;
  reading = new AbortController();

  /**
   * @param {string} id its input's
   * @param {string} what it holds, to start a sentence
   * @param {(slot: Slot) => void} onChange
   */
  constructor(id, what, onChange) {
    this.id = id;
    this.what = what;
    this.box = find(`[data-slot="${id}"]`, HTMLElement);
    this.name = find(`#${id}-name`, HTMLElement);
    this.remove = find(`#${id}-remove`, HTMLButtonElement);
    const input = find(`#${id}`, HTMLInputElement);
    input.addEventListener("change", () => {
      if (!input.files?.length) return;
      this.set(input.files[0]);
      // An input that kept the file would report no change when the same path is chosen again.
      input.value = "";
      onChange(this);
    });
    this.remove.addEventListener("click", () => {
      this.set(undefined);
      input.focus();
      onChange(this);
    });
  }

  /** @param {File | undefined} file */
  set(file) {
    this.file = file;
    this.reading.abort();
    this.reading = new AbortController();
    this.asChosen = file && fingerprint(file, this.reading.signal);
    this.asChosen?.catch(() => {}); // stale reports it
    fill(this.name, file?.name ?? "or drop it here");
    this.box.classList.toggle("filled", !!file);
    this.remove.hidden = !file;
  }

  /**
   * Reports whether the file has changed or gone since it was chosen.
   * @param {boolean} whole whether to read all of it, and not only ask the browser for a byte
   */
  async stale(whole) {
    const { file, asChosen, reading } = this;
    if (!file) return false;
    try {
      const then = await asChosen;
      await file.slice(0, 1).arrayBuffer();
      return whole && then !== (await fingerprint(file, reading.signal));
    } catch (error) {
      if (error instanceof Unsupported) throw error;
      return true;
    }
  }
}
