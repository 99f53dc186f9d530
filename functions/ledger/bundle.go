package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/shared/proof"
)

const (
	// maxBundledMerges keeps a bundle small. A job is usually merged once.
	maxBundledMerges = 64
	bundleTries      = 4
)

// Bundle returns the bundle of a job's sealed record. With trust it has all that says whether the job's host
// could sign, and otherwise only what puts the job in doubt. It gives [ErrRevoking] rather than leave a revocation out.
func (l *Ledger) Bundle(ctx context.Context, org, jobID string, job Sealed, trust bool) (proof.Bundle, error) {
	if trust {
		if err := l.sealRotations(ctx, org); err != nil {
			return proof.Bundle{}, err
		}
	}
	for range bundleTries {
		// The links are read after the checkpoint, so that it covers none that they lack.
		checkpoint, err := l.Checkpoint(ctx, org)
		if err != nil {
			return proof.Bundle{}, err
		}
		links, err := l.bundled(ctx, org, jobID, job, trust)
		if err != nil {
			return proof.Bundle{}, err
		}
		slices.SortFunc(links, func(a, b Sealed) int { return cmp.Compare(a.Seq, b.Seq) })
		if len(links) == 0 || links[len(links)-1].Seq <= checkpoint.Size {
			return l.prove(ctx, org, checkpoint, append([]Sealed{job}, links...))
		}
	}
	return proof.Bundle{}, errors.New("the job's links keep outrunning the checkpoint")
}

// bundled returns the links that go with a job, in any order.
func (l *Ledger) bundled(ctx context.Context, org, jobID string, job Sealed, trust bool) ([]Sealed, error) {
	merges, err := l.Page(ctx, org, Query{By: mergesOf(jobID), Limit: maxBundledMerges})
	if err != nil {
		return nil, err
	}
	s, err := l.standingOf(ctx, org, job)
	if err != nil {
		return nil, err
	}
	if !trust {
		return append(merges.Records, s.doubts(job.Seq)...), nil
	}
	ofHost, err := l.allOf(ctx, org, s, job.Seq)
	if err != nil {
		return nil, err
	}
	keys, err := l.Page(ctx, org, Query{By: rotations(), Descending: true, Limit: maxRotations})
	return slices.Concat(merges.Records, ofHost, keys.Records), err
}

func (l *Ledger) prove(ctx context.Context, org string, checkpoint proof.Checkpoint, records []Sealed) (proof.Bundle, error) {
	b := proof.Bundle{Ver: proof.VerBundle, Checkpoint: string(checkpoint.Note), Records: make([]proof.Included, len(records))}
	group, ctx := tasks.WithContext(ctx)
	group.SetLimit(8)
	for i, r := range records {
		group.Go(func() (err error) {
			b.Records[i].Record = r.Body
			if !jsontext.Value(r.Body).IsValid() {
				return unreadable(org, r.Seq)
			}
			b.Records[i].Proof, err = tlog.ProveRecord(checkpoint.Size, r.Seq-1, l.hashes(ctx, org))
			return err
		})
	}
	return b, group.Wait()
}

func unreadable(org string, seq int64) error {
	return fmt.Errorf("%w: record %d of org %s can't be read", ErrDamaged, seq, org)
}
