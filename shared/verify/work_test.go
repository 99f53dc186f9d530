package verify_test

import (
	"strings"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// workVectors holds a record with the optional members for a job's own work and its suite, which the signatures cover too.
func workVectors() []vector {
	id := func(digit string) record.Text { return record.Known(strings.Repeat(digit, 40)) }
	digest := func(of string) record.Text { return record.Known(canon.Digest([]byte(of))) }
	r := recordtest.Job("acme", "work")
	s := &r.Subject
	s.BaseTree, s.ReviewedCommit, s.PolicyRef, s.Patch = id("1"), id("2"), record.Known(record.SelfReviewed), digest("all")
	s.FilesTouched, s.FilesTouchedCount = record.Known([]string{"a_test.go", "logo.png"}), record.Known[int64](2)
	s.Changes = record.Known([]record.Change{
		{
			Path: "a_test.go", Status: record.StatusModified, Added: record.Known[int64](0), Deleted: record.Known[int64](7),
			OldBlob: id("3"), Blob: id("4"), Patch: digest("test"),
		},
		{Path: "logo.png", Status: record.StatusAdded, Blob: id("5"), Patch: digest("logo")},
	})
	s.EarlierFiles, s.EarlierFilesCount = record.Known([]string{"notes.txt"}), record.Known[int64](1)
	s.UntestedWork = record.Known([]string{"branch spike"})
	r.Execution.Agent = record.Known(record.Agent{Name: record.Known("claude")})
	r.Verification.Suite, r.Verification.SuiteFiles = record.Known(record.SuiteChanged), record.Known([]string{"a_test.go"})

	seal := func(attestation canon.Object) string {
		return text((&recordtest.Chain{Key: planeKey}).Seal(attestation))
	}
	attested := recordtest.Attest(r).Doc
	sealed := seal(attested)
	edited := func(name, old, replacement string) vector {
		return saying(name, verify.RuleBadSignature, "", strings.Replace(sealed, old, replacement, 1))
	}
	return []vector{
		saying("a job's own work and its suite", "ok", "", sealed),
		saying("a bundle of a job's own work and its suite", "ok", "", history{sealed}.bundle(nil, 1)),
		edited("a changed suite called held", `"suite":"changed"`, `"suite":"held"`),
		edited("suite removed", `"suite":"changed",`, ""),
		edited("untested_work removed", `,"untested_work":["branch spike"]`, ""),
		edited("another policy_ref", `"policy_ref":"HEAD"`, `"policy_ref":"origin/main"`),
		edited("another count of lines", `"deleted":7`, `"deleted":0`),
		saying("a suite that the control plane called held", verify.RuleBadExecSignature, "",
			seal(parse(strings.Replace(text(attested), `"suite":"changed"`, `"suite":"held"`, 1)))),
	}
}
