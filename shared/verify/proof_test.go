package verify_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// history is a chain's lines, from which checkpoints and bundles are made.
type history []string

func (h history) tree() (tree proof.Tree, stored []proof.Hash) {
	for _, line := range h {
		var completed []proof.Hash
		tree, completed, _ = tree.Append(record.Hash(parse(line)))
		stored = append(stored, completed...)
	}
	return tree, stored
}

func (h history) checkpoint(origin string, key ed25519.PrivateKey) string {
	tree, _ := h.tree()
	c, _ := proof.Sign(origin, tree, func(text []byte) (keyset.Key, []byte, error) {
		return recordtest.Public(key), ed25519.Sign(key, text), nil
	})
	return string(c.Note)
}

// extended returns h's checkpoint with more lines after its root, all under the signature.
func extended(h history, lines string) string {
	body, line, _ := strings.Cut(h.checkpoint("countersign/acme", planeKey), "\n\n")
	signed, _ := base64.StdEncoding.DecodeString(strings.Fields(line)[2])
	body += "\n" + lines
	signed = append(signed[:4], ed25519.Sign(planeKey, []byte(body))...)
	return body + "\n— countersign/acme " + base64.StdEncoding.EncodeToString(signed) + "\n"
}

func (h history) bundle(edit func(*proof.Bundle), seqs ...int64) string {
	_, stored := h.tree()
	b := proof.Bundle{Ver: proof.VerBundle, Checkpoint: h.checkpoint("countersign/acme", planeKey)}
	for _, seq := range seqs {
		path, _ := tlog.ProveRecord(int64(len(h)), seq-1, tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
			for _, i := range indexes {
				hashes = append(hashes, stored[i])
			}
			return hashes, nil
		}))
		b.Records = append(b.Records, proof.Included{Record: jsontext.Value(h[seq-1]), Proof: path})
	}
	if edit != nil {
		edit(&b)
	}
	text, _ := json.Marshal(b)
	return string(text)
}

// merged holds three jobs, two merges of the second, and one that names a wrong hash for it.
func merged() history {
	chain := recordtest.Chain{Key: planeKey}
	h := history(chain.Jobs("acme", 3))
	for pr, original := range []string{h[1], h[1], h[0]} {
		draft, _ := record.Draft(record.Merge{
			Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID("job2", 7, int64(pr)), OrgID: "acme"},
			JobID:  "job2", OriginalRecordID: "ver_job2", OriginalRecordHash: record.Hash(parse(original)), HeadMatches: record.Known(pr == 0),
		})
		h = append(h, text(chain.Seal(draft)))
	}
	return h
}

func proofVectors() []vector {
	h := merged()
	note, good := h.checkpoint("countersign/acme", planeKey), h.bundle(nil, 2, 4, 5)
	fork := history((&recordtest.Chain{Key: planeKey}).Jobs("acme", 6))
	unsigned := history((&recordtest.Chain{}).Jobs("acme", 1))
	pretty := jsontext.Value(good)
	_ = pretty.Indent()
	under := func(note string) string { return h.bundle(func(b *proof.Bundle) { b.Checkpoint = note }, 2) }
	_, signature, _ := strings.Cut(h.checkpoint("witness/acme", recordtest.Key("witness")), "\n\n")

	const ok = "ok"
	v := func(name string, expect verify.Rule, file, checkpoint string) vector {
		return vector{Name: name, Expect: string(expect), File: file, Checkpoint: checkpoint}
	}
	return []vector{
		v("a bundle", ok, good, ""),
		v("a bundle, pretty-printed", ok, string(pretty), ""),
		v("a bundle of the only record", ok, h[:1].bundle(nil, 1), ""),
		v("a bundle and the same checkpoint", ok, good, note),
		v("a bundle whose checkpoint a witness signed too", ok, under(note+signature), ""),
		v("a chain and its checkpoint", ok, file(h[:3]...), h[:3].checkpoint("example.com/log/acme", planeKey)),
		v("a chain that goes on past its checkpoint", ok, file(h[:3]...), h[:2].checkpoint("countersign/acme", planeKey)),
		v("a chain and the empty checkpoint", ok, h[0], history{}.checkpoint("countersign/acme", planeKey)),

		v("a checkpoint with extension lines", ok, file(h[:1]...), extended(h[:1], "first\n second \n")),
		v("a bundle whose checkpoint has an extension line", ok, under(extended(h, "first\n")), ""),

		v("an extension line that was added", verify.RuleBadSignature, under(strings.Replace(note, "\n\n", "\nadded\n\n", 1)), ""),
		v("an empty extension line", verify.RuleCheckpoint, under(extended(h, "\nafter\n")), ""),
		v("a cut chain", verify.RuleCut, file(h[:2]...), note),
		v("a rewritten chain", verify.RuleRewritten, file(fork[:4]...), h[:4].checkpoint("countersign/acme", planeKey)),
		v("one later record and a checkpoint", verify.RuleCheckpoint, h[1], note),
		v("a key set for a checkpoint", verify.RuleCheckpoint, h[0], `{"keys":[]}`),
		v("a bundle and a fork's checkpoint", verify.RuleRewritten, good, fork.checkpoint("countersign/acme", planeKey)),
		v("a bundle and an older checkpoint", verify.RuleCheckpoint, good, h[:2].checkpoint("countersign/acme", planeKey)),

		v("a bundle under another org's checkpoint", verify.RuleOrg, under(h.checkpoint("countersign/globex", planeKey)), ""),
		v("a bundle under an origin that only ends alike", verify.RuleOrg, under(h.checkpoint("countersign/not-acme", planeKey)), ""),
		v("a bundle under another key's checkpoint", verify.RuleUnknownKey, under(h.checkpoint("countersign/acme", recordtest.Key("other"))), ""),
		v("a bundle under an edited checkpoint", verify.RuleBadSignature, under(strings.Replace(note, "\n6\n", "\n5\n", 1)), ""),
		v("a bundle under a checkpoint with no signature", verify.RuleCheckpoint, under(note[:strings.Index(note, "\n\n")+1]), ""),
		v("a bundle under a fork's checkpoint", verify.RuleInclusion, under(fork.checkpoint("countersign/acme", planeKey)), ""),
		v("a bundle under a checkpoint that ends too early", verify.RuleInclusion, under(h[:1].checkpoint("countersign/acme", planeKey)), ""),
		v("a bundle with a changed proof", verify.RuleInclusion, h.bundle(func(b *proof.Bundle) { b.Records[1].Proof[1][0] ^= 1 }, 2, 4), ""),
		v("a bundle with a longer proof", verify.RuleInclusion,
			h.bundle(func(b *proof.Bundle) { b.Records[0].Proof = append(b.Records[0].Proof, proof.Hash{}) }, 2), ""),
		v("a bundle with no proof", verify.RuleInclusion, h.bundle(func(b *proof.Bundle) { b.Records[0].Proof = nil }, 2), ""),
		v("a bundle with a changed record", verify.RuleBadSignature, strings.Replace(good, `"head_matches":false`, `"head_matches":true`, 1), ""),
		v("a bundle with a duplicate in a record", verify.Rule(canon.Duplicate),
			strings.Replace(good, `"head_matches"`, `"head_matches":false,"head_matches"`, 1), ""),
		v("a bundle with two checkpoints", verify.Rule(canon.Duplicate),
			strings.Replace(good, `"checkpoint"`, `"checkpoint":"","checkpoint"`, 1), ""),
		v("a bundle with an added member", verify.RuleBundle, strings.Replace(good, `"checkpoint"`, `"approved":true,"checkpoint"`, 1), ""),
		v("a bundle with no record", verify.RuleBundle, h.bundle(nil), ""),
		v("a bundle of a merge alone", verify.RuleBundle, h.bundle(nil, 4), ""),
		v("a bundle of two jobs", verify.RuleBundle, h.bundle(nil, 1, 2), ""),
		v("a bundle with another job's merge", verify.RuleBundle, h.bundle(nil, 1, 4), ""),
		v("a bundle whose merge names another hash", verify.RuleBundle, h.bundle(nil, 2, 6), ""),
		v("a bundle with a merge twice", verify.RuleSequence, h.bundle(nil, 2, 4, 4), ""),
		v("a bundle of an unsigned record", verify.RuleUnsigned, unsigned.bundle(nil, 1), ""),
		v("a bundle and then a record", verify.RuleBundle, file(good, h[0]), ""),
		{Name: "a bundle of another org", Expect: string(verify.RuleOrg), File: good, Org: "globex"},
		{Name: "a bundle of another host", Expect: string(verify.RuleUnknownHost), File: good, Hosts: keys},
	}
}

func TestWhatABundleProves(t *testing.T) {
	h := merged()
	p, err := verify.Bundle([]byte(h.bundle(nil, 2, 4, 5)), verify.Options{Keys: keys, Org: "acme"})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(p.Record.JobID, " ", p.Merges[0].HeadMatches, p.Merges[1].HeadMatches, p.Included, p.Checkpoint.Size, p.LastSeq)
	if got != "job2 true false true 6 5" {
		t.Errorf("got %s", got)
	}
	if !strings.HasPrefix(p.String(), `Verified: job "job2" (3 records) of org acme`) || !slices.Equal(p.Texts[1], []byte(h[3])) {
		t.Error(p)
	}
	v, err := check(h, verify.Options{Keys: keys, Checkpoint: []byte(h[:4].checkpoint("countersign/acme", planeKey))})
	if err != nil || v.Included || !strings.Contains(v.String(), "only up to seq 4") {
		t.Errorf("a chain longer than its checkpoint: %v, %v", v, err)
	}
}

func TestAVerdictHoldsTheOneJob(t *testing.T) {
	h := merged()
	for input, want := range map[string]string{h.bundle(nil, 2, 4): "job2 1", h[2]: "job3 0", h[3]: "", file(h[:2]...): ""} {
		v, err := check([]string{input}, verify.Options{Keys: keys})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if job := v.Job; job != nil && job.Hashes[0] == record.Hash(parse(string(job.Texts[0]))) {
			got = fmt.Sprint(job.Record.JobID, " ", len(job.Merges))
		}
		if got != want {
			t.Errorf("%.80s holds the job %q, want %q", input, got, want)
		}
	}
}
