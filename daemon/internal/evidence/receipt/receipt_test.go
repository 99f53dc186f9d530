package receipt

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

func signed(r record.Record) Receipt {
	r.JobID, r.OrgID, r.Seq, r.RecordSignature = "j1", "acme", 3, &record.Signature{Key: "kid"}
	return Receipt{Record: r, Keys: KeysPinned, Checkpoint: &proof.Checkpoint{Size: 3}}
}

func TestAnOrdinaryReceipt(t *testing.T) {
	const want = `Passed: the reviewed tests passed on this tree. Tests can't show that the task was done.
  Task         Fix the total
  Agent        claude 2.1.0, model-large, $0.42
  Repository   github.com/acme/shop, ref fix, tree bbbbbbbbbbbb
  Changes      2 files, +12 -3
               M +12 -3  cart/total.go
               A         logo.png
  Guard        go test ./...
Verified record of job j1 in org acme: its signatures hold, and it is in the chain at seq 3.
  Enrolled     not shown: its bundle has no enrolment of its host
  Keys         pinned by this host; only the control plane vouches for the host's key`
	if got := signed(jobWith(t, `{}`)).String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestEveryFormLeadsWithTheVerdict(t *testing.T) {
	for _, c := range summaryCases {
		r := jobWith(t, c.members)
		for _, got := range []string{signed(r).String(), signed(r).Verbose(), Unsealed(r)} {
			if !strings.HasPrefix(got, c.starts) {
				t.Errorf("%s: doesn't start with %q:\n%s", c.name, c.starts, got)
			}
		}
		for _, got := range []string{Receipt{Record: r}.String(), Receipt{Record: r}.Verbose()} {
			if head, _, _ := strings.Cut(got, ":"); !strings.HasSuffix(head, "(UNSIGNED)") || strings.Contains(got, "\nVerified") {
				t.Errorf("%s: an unsigned record reads as:\n%s", c.name, got)
			}
		}
		if got := signed(r).String(); strings.Count(got, "\n") > 20 || strings.Contains(got, "  unknown") || strings.Contains(got, "\x1b") {
			t.Errorf("%s: too long, or has an unknown or an escape:\n%s", c.name, got)
		}
	}
}

func TestVerboseHasEveryMemberOfTheJobsWork(t *testing.T) {
	got := signed(jobWith(t, `{"subject": {"patch": "sha256:all", "files_touched_count": 4, "files_touched": ["a", "b", "c"],
		"changes": [{"path": "a", "status": "modified", "added": 1, "deleted": 2, "old_blob": "old", "blob": "new", "patch": "sha256:a"}],
		"earlier_files": ["1", "2", "3", "4", "5", "sixth"], "earlier_files_count": 8, "untested_work": ["the stash"], "untested_work_count": 4},
		"verification": {"suite": "held", "suite_files": ["a_test.go"], "suite_files_count": 7, "test_cmd_hash": "pbkdf2"}}`)).Verbose()
	for _, want := range []string{
		"Base tree aaaaaaaaaaaaaaaa", "Reviewed commit cccccccccccccccc, policy ref origin/main", "Patch sha256:all",
		"Files 4 touched M +1 -2 a old blob old, blob new, patch sha256:a b c and 1 that the record doesn't list",
		"Earlier 8 differed", "sixth and 2 that", "Not tested the stash and 3 that", "Suite held a_test.go and 6 that",
		"Agent claude, version 2.1.0", "whose hash is pbkdf2",
	} {
		if !strings.Contains(oneLine(got), want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestACutListIsNotTakenForTheWhole(t *testing.T) {
	r := signed(jobWith(t, `{"subject": {"untested_work": ["the stash"], "untested_work_count": 30},
		"verification": {"suite": "changed", "suite_files": ["a_test.go"], "suite_files_count": 5000}}`))
	got := oneLine(r.String() + r.Verbose())
	for _, want := range []string{"a_test.go and 4999 more", "a_test.go and 4999 that", "the stash and 29 more", "the stash and 29 that"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
