package attest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// MaxInput is the most bytes that one JSON value of [Read]'s input may take. It
// is far above a record's limit because Sign trims what a big job reports.
const MaxInput = 64 << 20

// A Report is a job as another harness told it.
type Report struct {
	Record record.Record
	// Where is its place in the input, such as "line 3".
	Where string
	// Size is the bytes that it took there.
	Size int
	// Overruled is set when it claimed what only this host may say.
	Overruled bool
}

// Read yields the jobs in r: JSON objects one after another, or in arrays. It
// goes on after a job that it refuses, and stops at broken JSON.
func Read(r io.Reader) iter.Seq2[Report, error] {
	return func(yield func(Report, error) bool) {
		values := saved.NewValues(r, MaxInput)
		for {
			value, line, err := values.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			where := fmt.Sprintf("line %d", line)
			if err != nil {
				yield(Report{Where: where}, fmt.Errorf("can't be read as JSON, and nothing after it was read: %w", err))
				return
			}
			if value[0] != '[' {
				if !yield(parse(value, where)) {
					return
				}
				continue
			}
			// Items are taken one at a time, since a list of them could fill memory.
			items := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			_, _ = items.ReadToken() // Next has checked the syntax
			for i := 1; items.PeekKind() != ']'; i++ {
				item, _ := items.ReadValue()
				if !yield(parse(item, fmt.Sprintf("item %d of the array on %s", i, where))) {
					return
				}
			}
		}
	}
}

func decode(value jsontext.Value, r *record.Record) error {
	if err := saved.CheckCount(value); err != nil {
		return err
	}
	if record.Decode(value, r) == nil {
		return nil
	}
	if mistake := saved.Misplaced(value, saved.Record, saved.Attestation); mistake != nil {
		return fmt.Errorf("not a job: %w", mistake)
	}
	// Harnesses that count in floats write 12.0 for 12. If this fails, Decode says why.
	whole, _ := jsontext.AppendFormat(nil, value, jsontext.CanonicalizeRawFloats(true))
	*r = record.Record{}
	return record.Decode(whole, r)
}

func parse(value jsontext.Value, where string) (Report, error) {
	report := Report{Where: where, Size: len(value)}
	r := &report.Record
	if err := decode(value, r); err != nil {
		return report, err
	}
	if r.Ver != "" && r.Ver != record.VerExecution {
		return report, fmt.Errorf("ver must be %q, or left out", record.VerExecution)
	}
	if !record.ValidID(r.JobID) {
		return report, errors.New("job_id must be given, and be " + record.IDRule)
	}
	report.Overruled = overrule(r)
	return report, cmp.Or(CheckTask(r.Intent.Task.Or("")), readTimes(r))
}

// overrule takes out of a report what only this host may say, or only `run` observes, and reports whether there was any.
// It lists what stays, so that a new member is left out until it is known to be safe.
func overrule(r *record.Record) bool {
	s, run, v := r.Subject, r.Execution, r.Verification
	r.Subject = record.Subject{
		Repo: s.Repo, Ref: s.Ref, BaseCommit: s.BaseCommit, HeadCommit: s.HeadCommit, HeadTree: s.HeadTree,
		FilesTouched: s.FilesTouched, FilesTouchedCount: s.FilesTouchedCount,
	}
	r.Execution = record.Execution{
		ObservedBy: record.Known(record.ObservedByAttest), Workers: run.Workers, Agent: run.Agent,
		Sandbox: record.Sandbox{Runtime: run.Sandbox.Runtime},
	}
	if !record.Is(run.Sandbox.Network, record.NetworkListed) {
		r.Execution.Sandbox.Network = run.Sandbox.Network
	}
	r.Verification = record.Verification{
		TestCmd: v.TestCmd, Dir: v.Dir, Checkout: v.Checkout, FinalOutcome: v.FinalOutcome, OutputHash: v.OutputHash, DurationMS: v.DurationMS,
	}
	run.ObservedBy = cmp.Or(run.ObservedBy, r.Execution.ObservedBy)
	return !reflect.DeepEqual([]any{s, run, v}, []any{r.Subject, r.Execution, r.Verification})
}
