// Package verify checks Countersign's records, chains and bundles offline, as
// `countersign verify` does. It opens no file and no connection.
//
// [Stream] takes any of the three, as people save them, and returns a [Verdict]
// or a [*Failure]:
//
//	keys, err := keyset.Read(keysFile)
//	…
//	verdict, err := verify.Stream(file, verify.Options{Keys: keys, Org: "acme"})
//
// [Record] and [Bundle] take the JSON of just that kind, for a caller that must
// not be handed another. They serve one that fetches old records as they are
// stored, so they leave [Verdict.OnlyRetiredKey] to it, where Stream fails.
//
// # What a nil error means
//
// It means that the file is genuine, even if it says that a job failed. Take the
// job's facts from [Verdict.Job]. How much is shown depends on the [Options]:
//
//   - Keys must come from a source that you trust, and never with the file.
//   - One key signs for every org, so without Org the file may be any org's.
//   - Without Hosts, only the control plane vouches for the host that signed.
//   - Only a bundle, or a chain with its Checkpoint, shows that a record is in
//     the org's chain. [Verdict.Included] says whether that was checked.
//   - A chain verifies even if a revocation puts records in doubt, so read
//     [Verdict.InDoubt]. No file shows a revocation that was made after it.
//
// The hashes are taken over the JSON as received, never through a struct, so a
// member that was added or repeated fails. All functions are safe for concurrent use.
package verify
