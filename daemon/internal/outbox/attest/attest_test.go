package attest

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

func sign(t *testing.T, r record.Record) record.Record {
	t.Helper()
	r.JobID = "job"
	signer := Signer{OrgID: "acme", Identity: record.Identity{DaemonID: record.Known("d")}, Key: ed25519.NewKeyFromSeed(make([]byte, 32))}
	signed, err := signer.Sign(r)
	if err != nil {
		t.Fatal(err)
	}
	a, err := record.ParseAttestation(signed.Bytes)
	if err != nil {
		t.Fatal(err)
	}
	return a.Record
}

func TestBigJobKeepsItsCountAndItsEnd(t *testing.T) {
	steps := make([]record.Step, 5000)
	for i := range steps {
		steps[i] = record.Step{Step: record.Known(int64(i + 1)), Reasons: record.Known(strings.Repeat("é", 150))}
	}
	var r record.Record
	r.Subject.FilesTouched = record.Known(slices.Repeat([]string{"caf\xe9"}, 50000))
	r.Execution.Workers = record.Known([]record.Worker{{Steps: record.Known(steps)}})
	got := sign(t, r)
	kept := got.Execution.Workers.Or(nil)[0].Steps.Or(nil)
	if !record.Is(got.Subject.FilesTouchedCount, 50000) || got.Subject.FilesTouched.Or(nil)[0] != `"caf\xe9"` {
		t.Errorf("files: %.80v", got.Subject)
	}
	if len(kept) < 500 || !record.Is(kept[0].Step, 1) || !record.Is(kept[len(kept)-1].Step, 5000) {
		t.Errorf("kept %d steps, from %v to %v", len(kept), kept[0].Step, kept[len(kept)-1].Step)
	}
	if len(steps[0].Reasons.Or("")) != 300 {
		t.Error("the caller's steps were changed")
	}
}

func TestAnyTextIsSigned(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 6 {
		text := func(most int) string {
			if round == 0 {
				return strings.Repeat("\x01", most) // the worst that escaping can do
			}
			return strings.Repeat([]string{"a", "\x01", "\xff", `"`, "\u2028"}[random.IntN(5)], random.IntN(most))
		}
		fact := func(most int) record.Text { return record.Known(text(most)) }
		var r record.Record
		r.Intent = record.Intent{Task: fact(record.MaxTask), Source: fact(2000), SubmittedBy: fact(2000), IdempotencyKey: fact(2000)}
		r.GoverningSpec.PlanSummary = fact(20000)
		r.Verification = record.Verification{TestCmd: fact(20000), Dir: fact(20000), FinalOutcome: fact(100)}
		r.Subject.FilesTouched = record.Known(slices.Repeat([]string{text(500)}, 200))
		r.Execution.Host.Policy = record.Known(slices.Repeat([]record.PolicyFile{{Path: "p" + text(500), SHA256: canon.Digest(nil)}}, 120))
		r.Execution.Workers = record.Known(slices.Repeat([]record.Worker{{WorkerID: fact(1000)}}, 50))
		if got := sign(t, r); !got.Intent.Task.IsKnown() || !got.Verification.TestCmd.IsKnown() {
			t.Errorf("round %d lost its task or its guard", round)
		}
	}
}

func TestARunsRecordSupersedesOnlyWhatGotNoFurther(t *testing.T) {
	run := func(began string, outcomes ...string) (r record.Record) {
		var steps []record.Step
		for _, outcome := range outcomes {
			steps = append(steps, record.Step{Outcome: record.Known(outcome)})
		}
		r.Intent.SubmittedAt, r.Execution.ObservedBy = record.Known(began), record.Known(record.ObservedByRun)
		r.Execution.Workers = record.Known([]record.Worker{{Steps: record.Known(steps)}})
		return r
	}
	whole := run("noon", record.OutcomeProposed, record.OutcomePass)
	for name, journalled := range map[string]record.Record{
		"during a step": run("noon", record.OutcomeProposed, record.OutcomeInterrupted),
		"between steps": run("noon", record.OutcomeProposed),
	} {
		if !Supersedes(whole, journalled) || Supersedes(journalled, whole) {
			t.Errorf("the journal as it was %s must give way to the whole record, and not the reverse", name)
		}
	}
	if Supersedes(whole, run("night", record.OutcomeInterrupted)) {
		t.Error("another run under the same id was superseded")
	}
}

// largest returns the JSON value that gives m the most bytes.
func largest(m *record.Member) any {
	switch m.Type {
	case record.TypeObject:
		members := map[string]any{}
		for _, inner := range m.Members {
			members[inner.Name] = largest(inner)
		}
		return members
	case record.TypeList:
		return slices.Repeat([]any{largest(m.Item)}, min(cmp.Or(m.Max, 8), 60))
	case record.TypeCount, record.TypeNumber:
		return 1<<53 - 1
	case record.TypeBoolean:
		return false
	}
	if m.OneOf != nil {
		return m.OneOf[0]
	}
	fixed := map[record.Form]string{
		record.FormDigest: canon.Digest(nil), record.FormGitID: strings.Repeat("a", 64), record.FormID: "id",
		record.FormSlowHash: "pbkdf2-sha256:" + strings.Repeat("a", 32) + ":" + strings.Repeat("a", 64),
		record.FormTime:     "2027-01-02T15:04:05Z", record.FormURL: "https://git.example/" + strings.Repeat("a", m.Max),
		record.FormRepo: "git.example/" + strings.Repeat("\x01", m.Max),
	}
	return cmp.Or(fixed[m.Form], strings.Repeat("\x01", cmp.Or(m.Max, record.MaxName)))
}

// A new member that can be large fails this until fit has a stage for it.
func TestARecordWithEveryMemberAtItsLargestIsSigned(t *testing.T) {
	text, err := json.Marshal(largest(record.KindOf(record.VerExecution).Root()))
	var r record.Record
	if err := errors.Join(err, record.Decode(text, &r)); err != nil {
		t.Fatal(err)
	}
	if got := sign(t, r); !got.Intent.Task.IsKnown() || !got.Verification.TestCmd.IsKnown() {
		t.Error("it lost its task or its guard")
	}
}
