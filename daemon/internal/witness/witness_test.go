package witness

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

func TestWhatAControlPlaneIsCaughtAt(t *testing.T) {
	refuse := func(route string, status int, code wire.Code) func(*site) {
		return func(s *site) { s.refusals[route] = wire.Problem{Status: status, Code: code} }
	}
	// Before each, the host has seen two records, and its own job was acknowledged as the third.
	for name, c := range map[string]struct {
		misbehave func(*site)
		want      Kind
	}{
		"nothing":                      {func(*site) {}, ""},
		"a longer chain":               {func(s *site) { s.sealOther("c") }, ""},
		"a shorter chain":              {func(s *site) { s.records = s.records[:1] }, Rollback},
		"another chain of that size":   {func(s *site) { s.rewrite(1, "x") }, Fork},
		"another, longer chain":        {func(s *site) { s.rewrite(1, "x", "y", "z") }, Fork},
		"a dropped job":                {func(s *site) { s.rewrite(2) }, Missing},
		"other facts under the job id": {func(s *site) { s.rewrite(2, "mine") }, Missing},
		"a job moved to another seq": {func(s *site) {
			s.rewrite(2, "c")
			s.seal(must(outbox.Open(s.home).Attestation("mine")).Doc)
		}, Missing},
		"a sealed job called unsealed": {func(s *site) {
			s.rewrite(2)
			s.slow = true
		}, Missing},
		"a refused consistency proof": {refuse("consistency", http.StatusBadRequest, wire.CodeNotFound), NoProof},
		"a refused inclusion proof":   {refuse("inclusion", http.StatusBadRequest, wire.CodeNotFound), NoProof},
		"a denied key":                {refuse("checkpoint", http.StatusConflict, wire.CodeUnsigned), Unsigned},
		"a forgotten host":            {refuse("checkpoint", http.StatusUnauthorized, wire.CodeUnauthenticated), Forgotten},
		"a revoked host":              {refuse("checkpoint", http.StatusForbidden, wire.CodeRevoked), unchecked},
		"an outage":                   {refuse("inclusion", http.StatusServiceUnavailable, wire.CodeUnavailable), unchecked},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.send("mine")
			honest := slices.Clone(s.records)
			c.misbehave(s)
			report := s.expect(c.want)
			if proven := report.Proven == 1; proven != (c.want == "") {
				t.Errorf("%d records were proven", report.Proven)
			}
			if c.want == "" {
				return
			}

			// Mending its ways ends an outage, and no alarm.
			s.records, s.slow = honest, false
			clear(s.refusals)
			if c.want == unchecked {
				if report := s.expect(""); report.Proven != 1 {
					t.Errorf("after the outage: %+v", report)
				}
				return
			}
			s.expect(c.want)
			alarm := must(Read(s.home, "acme")).Alarm
			must(os.Stat(filepath.Join(alarm.Evidence, "held.checkpoint")))
			if logged := must(audit.Verify(s.home.Audit(), audit.Options{})).Events; logged != 1 {
				t.Errorf("the alarm was logged %d times", logged)
			}
		})
	}
}

// rewrite keeps the first records, and adds other jobs after them.
func (s *site) rewrite(keep int, jobs ...string) {
	s.records = slices.Clone(s.records[:keep])
	for _, job := range jobs {
		s.sealOther(job)
	}
}

func TestARecordIsProvenOnce(t *testing.T) {
	s := newSite(t)
	s.send("mine")
	if first, second := s.expect("").Proven, s.expect("").Proven; first != 1 || second != 0 {
		t.Errorf("proven %d times, and then %d", first, second)
	}
}

func TestAnAcceptedRecordHasAnHourToBeSealed(t *testing.T) {
	for age, want := range map[time.Duration]Kind{Grace - time.Minute: "", Grace + time.Minute: Missing} {
		s := newSite(t)
		s.slow = true
		s.send("mine")
		list := must(outbox.Open(s.home).Unproven("acme"))[0]
		aged := slices.Clone(list.Acks)
		aged[0].Since = time.Now().Add(-age)
		if err := list.Replace(aged); err != nil {
			t.Fatal(err)
		}
		if report := s.expect(want); want == "" && report.Waiting != 1 {
			t.Errorf("after %v: %+v", age, report)
		}
	}
}

func TestANewKeyIsPinnedOnlyOverTheSameHistory(t *testing.T) {
	for want, keep := range map[Kind]int{"": 2, Fork: 1} {
		s := newSite(t)
		s.key = recordtest.Key("second")
		s.rewrite(keep, "x", "y")
		s.expect(want)
		if pinned := must(s.home.Enrolment()).HasPinned(recordtest.Public(s.key)); pinned != (want == "") {
			t.Errorf("with %d records kept, pinned is %v", keep, pinned)
		}
	}
}

func TestAcceptingARestoreSpoolsWhatItLost(t *testing.T) {
	s := newSite(t)
	s.send("kept")
	s.send("lost")
	s.expect("")
	if done := must(Accept(t.Context(), s.home)); done.Alarm != nil {
		t.Fatalf("with no alarm: %+v", done)
	}
	s.rewrite(3)
	done := must(Accept(t.Context(), s.home))
	if done.Alarm.Kind != Rollback || !slices.Equal(done.Resent, []string{"lost"}) || !outbox.Open(s.home).IsSpooled("lost") {
		t.Errorf("got %+v", done)
	}
	if size := s.expect("").Checkpoint.Size; size != 3 {
		t.Errorf("the host holds a checkpoint of %d records", size)
	}
}

func TestAJobChecksOnlyWhenThatIsDue(t *testing.T) {
	s := newSite(t)
	s.rewrite(1)
	if _, err := CheckIfDue(t.Context(), s.home, "acme"); err != nil {
		t.Fatalf("just after a check: %v", err)
	}
	if err := checked(s.home, "acme").Set(time.Now().Add(-Every)); err != nil {
		t.Fatal(err)
	}
	if _, err := CheckIfDue(t.Context(), s.home, "acme"); !Failed(err) || !Failed(Standing(s.home, "acme")) {
		t.Errorf("when it is due: %v", err)
	}
}
