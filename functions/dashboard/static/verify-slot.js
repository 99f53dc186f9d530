// A box of the verify page that holds one file.

import { fill, find } from "./dom.js";

const SAMPLE = 1 << 20;

/**
 * Returns a file's two ends, or nothing if it can't be read. Chromium refuses to read a file that has changed since it was chosen,
 * and Firefox reads the new content.
 * @param {File} file
 */
const sample = (file) =>
  Promise.all([file.slice(0, SAMPLE), file.slice(Math.max(SAMPLE, file.size - SAMPLE))].map((end) => end.arrayBuffer())).then(
    (ends) => ends.map((end) => new Uint8Array(end)),
    () => undefined,
  );

/** @type {(a: Uint8Array, b: Uint8Array) => boolean} */
const equal = (a, b) => a.length === b.length && a.every((byte, i) => byte === b[i]);

export class Slot {
  /** @type {File | undefined} */
  file;
  /** @type {ReturnType<typeof sample> | undefined} */
  asChosen;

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
    this.asChosen = file && sample(file);
    fill(this.name, file?.name ?? "or drop it here");
    this.box.classList.toggle("filled", !!file);
    this.remove.hidden = !file;
  }

  /** Reports whether the file has changed or gone since it was chosen. */
  async stale() {
    if (!this.file) return false;
    const [then, now] = await Promise.all([this.asChosen, sample(this.file)]);
    return !then || !now || !then.every((end, i) => equal(end, now[i]));
  }
}
