package mergegate

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A file is edited afresh, put back as it was before the work or the refused change, or given a version that was built on that change.
func TestAVersionDescendsFromRefusedWorkJustIfItWasBuiltOnIt(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var edits []*edit
		now, built := "first", map[string]bool{}
		moveTo := func(version string) {
			edits, now = append(edits, &edit{before: now, after: version}), version
		}
		for i := range random.IntN(3) {
			moveTo(fmt.Sprint("early", i))
		}
		refused := record.Change{OldBlob: known(now), Blob: known("refused")}
		moveTo("refused")
		built[now] = true
		targets := []string{"first", refused.OldBlob.String(), now}
		for i := range random.IntN(8) {
			if random.IntN(3) == 0 {
				moveTo(targets[random.IntN(len(targets))])
				continue
			}
			version := fmt.Sprint("late", i)
			if built[now] {
				built[version], targets = true, append(targets, version)
			}
			moveTo(version)
		}
		random.Shuffle(len(edits), func(i, j int) { edits[i], edits[j] = edits[j], edits[i] })
		if got := now != "first" && descends(edits, "first", now, refused); got != built[now] {
			t.Fatalf("seed %d: %s descends: %v", seed, now, got)
		}
	}
}

func TestOlderControlPlaneStillGivesAVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "add work")
	w.sealJob(w.job("j", "HEAD"))
	current := w.want("base..HEAD", "attested tree")
	w.findStatus = http.StatusNotFound
	if older := w.want("base..HEAD", "attested tree"); len(older.Unchecked) != len(current.Unchecked)+1 {
		t.Errorf("left unchecked: %q, and then %q", current.Unchecked, older.Unchecked)
	}
	w.findStatus = http.StatusForbidden
	if report, err := w.check("HEAD"); err == nil {
		t.Errorf("got %+v", report)
	}
}

func TestRefusedWorkStandsBehindMoreCommitsThanAreFollowed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, shop)
	w.run("echo open >door", breaksPolicy)
	w.sh(fmt.Sprintf(`echo wide >>door; git commit -qam wider; echo still >>door; git commit -qam again
		{ from="from $(git rev-parse pr)"
		for i in $(seq %d); do printf 'commit refs/heads/pr\ncommitter t <t@example.com> 1 +0000\ndata 0\n%%s\n' "$from"; from=; done
		} | git fast-import --quiet`, maxLineage))
	w.run("")
	target, err := Locate(t.Context(), w.gate.History, state.Home{}, "pr", "main")
	must(t, err)
	report, err := w.gate.Check(t.Context(), target, func(string) string { return "" })
	must(t, err)
	if got := report.Commits[0]; report.OK || len(got.Nearest) == 0 || conditions(got.Nearest[0].Unmet) != "refused" {
		t.Errorf("got %+v", got)
	}
}
