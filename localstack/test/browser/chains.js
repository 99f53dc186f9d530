// Long chains, signed here with a key of their own, since a control plane would take minutes to seal one.

import { createHash, generateKeyPairSync, sign } from "node:crypto";
import fs from "node:fs";

const sorted = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
const hashOf = (doc) => "sha256:" + createHash("sha256").update(JSON.stringify(doc, sorted)).digest("hex");

/**
 * Writes a chain of a host's enrolment and `jobs` copies of its job's record, then any `last` link.
 * The records are those of a real export. It returns the key set.
 */
export function writeChain(file, { enrolment, job, last }, jobs) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const out = fs.openSync(file, "w");
  let [seq, prev] = [0, ""];
  for (const { record_signature, exec_signature, ...doc } of [enrolment, ...Array(jobs).fill(job), ...(last ? [last] : [])]) {
    Object.assign(doc, { seq: ++seq, prev_record_hash: prev });
    prev = hashOf(doc);
    const seal = { ...record_signature, key: "test", sig: sign(null, Buffer.from(prev), privateKey).toString("base64") };
    fs.writeSync(out, JSON.stringify({ ...doc, exec_signature, record_signature: seal }) + "\n");
  }
  fs.closeSync(out);
  return JSON.stringify({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "test" }] });
}
