package attest

import (
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// jobOf returns a record in which each list has n items, and each path and name is text.
func jobOf(text string, n int) (r record.Record) {
	list, id := record.Known(slices.Repeat([]string{text}, n)), record.Known(strings.Repeat("a", 64))
	change := record.Change{Path: text, Status: record.StatusModified, OldBlob: id, Blob: id, Patch: record.Known(canon.Digest(nil))}
	r.Subject = record.Subject{
		Ref: record.Known(text), PolicyRef: record.Known(text), FilesTouched: list, EarlierFiles: list, UntestedWork: list,
		Changes: record.Known(slices.Repeat([]record.Change{change}, n)),
	}
	r.Verification = record.Verification{Suite: record.Known(record.SuiteChanged), SuiteFiles: list}
	r.Execution.Agent = record.Known(record.Agent{Name: record.Known(text)})
	r.Execution.ObservedBy = record.Known(record.ObservedByRun)
	return r
}

func TestACutListShowsThatItWasCut(t *testing.T) {
	for _, size := range [][2]int{{10, 3}, {10, 50_000}, {4000, 50_000}, {4000, 90}, {300_000, 1}} {
		n := size[1]
		got := sign(t, jobOf(strings.Repeat("a", size[0]), n))
		s, v := got.Subject, got.Verification
		for name, c := range map[string]struct {
			listed int
			count  record.Count
		}{
			"files_touched": {len(s.FilesTouched.Or(nil)), s.FilesTouchedCount},
			"changes":       {len(s.Changes.Or(nil)), s.FilesTouchedCount},
			"earlier_files": {len(s.EarlierFiles.Or(nil)), s.EarlierFilesCount},
			"untested_work": {len(s.UntestedWork.Or(nil)), s.UntestedWorkCount},
			"suite_files":   {len(v.SuiteFiles.Or(nil)), v.SuiteFilesCount},
		} {
			if c.count.Or(int64(c.listed)) != int64(n) {
				t.Errorf("%v: %s lists %d and counts %v", size, name, c.listed, c.count)
			}
		}
		if !record.Is(v.Suite, record.SuiteChanged) || len(s.UntestedWork.Or(nil)) == 0 {
			t.Errorf("%v: a warning was lost", size)
		}
	}
}

func TestEveryPathAndEveryNameIsTreatedAlike(t *testing.T) {
	secret := "fix/ghp_" + strings.Repeat("a1B2", 9)
	for _, text := range []string{"caf\xe9", `"quoted"`, "a\nb\x01", "\xed\xa0\x80", "\ufffe\uffff\u2028", " ", secret} {
		got := sign(t, jobOf(text, 1))
		s := got.Subject
		path, name := s.FilesTouched.Or(nil)[0], s.Ref.Or("")
		paths := []string{s.Changes.Or(nil)[0].Path, s.EarlierFiles.Or(nil)[0], got.Verification.SuiteFiles.Or(nil)[0]}
		names := []string{s.PolicyRef.Or(""), s.UntestedWork.Or(nil)[0], got.Execution.Agent.Or(record.Agent{}).Name.Or("")}
		if !slices.Equal(paths, []string{path, path, path}) || !slices.Equal(names, []string{name, name, name}) || name == secret {
			t.Errorf("%q: the paths are %q and %q, and the names %q and %q", text, path, paths, name, names)
		}
	}
}

func TestAMalformedFactDoesNotCostARunItsRecord(t *testing.T) {
	r := jobOf("a", 1)
	r.Subject.HeadCommit = record.Known("abc")
	r.Delivery.PRURL = record.Known("https://ghp_" + strings.Repeat("a1B2", 9) + ".example/o/n/pull/1")
	if got := sign(t, r); got.Subject.HeadCommit.IsKnown() || got.Delivery.PRURL.IsKnown() {
		t.Errorf("kept %v and %v", got.Subject.HeadCommit, got.Delivery.PRURL)
	}
}

func TestOnlyAGuardThatWasAlteredIsHashed(t *testing.T) {
	for command, hashed := range map[string]bool{
		"make test":                            false,
		"API_TOKEN=$TOKEN make test":           false,
		"API_TOKEN=" + redact.Marker + " make": false,
		"API_TOKEN=hunter2 make test":          true,
		"make caf\xe9":                         true,
		"echo " + strings.Repeat("a ", 20_000): true,
	} {
		var r record.Record
		r.Verification.TestCmd = record.Known(command)
		v := sign(t, r).Verification
		if v.TestCmdHash.IsKnown() != hashed || record.IsHashOf(v.TestCmdHash.Or(""), command) != hashed {
			t.Errorf("%.40q has the hash %v", command, v.TestCmdHash)
		}
	}
}
