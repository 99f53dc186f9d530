// Package report verifies a chain, from an export or from the control plane, and folds it into the changes of a period.
package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/verify"
)

// A Request says what to report on, and whom to trust.
type Request struct {
	changes.Query
	Trust verify.Options
	// KeySource says where the trusted keys came from.
	KeySource string
	Scratch   changes.Scratch
}

// NewScratch returns a temporary file that has no name, so that nothing is left however the process ends.
func NewScratch() (*os.File, error) {
	file, err := os.CreateTemp("", "countersign-report-")
	if err != nil {
		return nil, fmt.Errorf("can't make the report's temporary file; set TMPDIR to a folder that can be written: %w", err)
	}
	return file, os.Remove(file.Name())
}

var errPart = errors.New("a report needs the org's whole chain, since an earlier record can bear on any change; " +
	"`countersign export`, without --after, writes it")

// FromExport reports on a whole chain, in the pass that verifies it.
func (q Request) FromExport(chain io.Reader) (*changes.Report, error) {
	fold := changes.NewFold(q.Query, q.Scratch)
	var lastSealed string
	q.Trust.Visit = func(doc canon.Object) func() error {
		add := fold.Read(doc)
		sealed, _ := doc.Text("sealed_at")
		return func() error {
			lastSealed = max(lastSealed, sealed)
			return add()
		}
	}
	verdict, err := verify.Stream(chain, q.Trust)
	switch {
	case errors.Is(err, verify.ErrLaterPart), err == nil && (verdict.FirstSeq != 1 || verdict.JobID != ""):
		return nil, errPart
	case err != nil:
		return nil, err
	}
	report, err := q.conclude(fold, verdict)
	if err == nil && !verdict.Included {
		report.Notef("no checkpoint covers the export's end, so records cut from there don't show; give --checkpoint")
	}
	// An old export matches its own checkpoint, and would pass for a quiet period.
	end, _ := time.Parse(time.RFC3339, lastSealed)
	if err == nil && (end.Before(q.Since) || end.Before(q.Until)) {
		report.Notef("the export's last record is of %s, before the period's end, so later changes don't show", lastSealed)
	}
	if err == nil && verdict.OnlyRetiredKey {
		report.Notef("the export doesn't show that the retired keys %q signed before they were retired", verdict.RetiredKeys)
	}
	return report, err
}

func (q Request) conclude(fold *changes.Fold, v *verify.Verdict) (*changes.Report, error) {
	report, err := fold.Report()
	if err != nil {
		return nil, err
	}
	report.Source = changes.Source{
		Org: v.Org, FirstSeq: v.FirstSeq, LastSeq: v.LastSeq, LastHash: v.LastHash,
		Keys: q.KeySource, Signed: v.Uncovered == 0, Included: v.Included,
	}
	return report, nil
}
