package origin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A verdict is an earlier one of the gate. Its fault, if any, matters only once a commit needs it.
type verdict struct {
	record.Verdict
	fault error
}

// addVerdict keeps a verdict of the gate's fleets that passed some jobs' work in this repository.
func (s *search) addVerdict(ctx context.Context, text []byte) error {
	var v record.Verdict
	if err := json.Unmarshal(text, &v); err != nil {
		return fmt.Errorf("the control plane sent a verdict that can't be read: %w", err)
	}
	patch, known := v.Patch.Get()
	if !known || !record.Is(v.OK, true) || len(v.Jobs.Or(nil)) == 0 || !s.isRepo(v.Repo.Or("")) {
		return nil
	}
	if fleet, named := v.Execution.FleetID.Get(); !named || !slices.Contains(s.Fleets, fleet) {
		return nil
	}
	_, fault := s.verified(ctx, text)
	if fault != nil {
		fault = fmt.Errorf("the verdict %.128q bears on this work, and doesn't verify under the pinned keys: %w", v.RecordID, fault)
	}
	if fault != nil && !predatesPins(fault) {
		return fault
	}
	s.verdicts[patch] = append(s.verdicts[patch], &verdict{v, fault})
	return nil
}

// followSquashes credits a commit with the jobs of a verdict on the same diff. A squash, such as a merge queue's,
// folds a person's fix into a job's own lines, and then only the verdict on the separate commits still leads to the job.
func (s *search) followSquashes(ctx context.Context) error {
	for _, n := range s.nodes {
		if !slices.ContainsFunc(n.files, func(f *file) bool { return !f.accounted }) {
			continue
		}
		v, err := s.newestVerdict(ctx, n.patch)
		if err == nil && v != nil {
			err = s.creditVerdict(ctx, n, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newestVerdict returns the last on a diff that is not in doubt, or nil.
func (s *search) newestVerdict(ctx context.Context, patch string) (*record.Verdict, error) {
	slices.SortFunc(s.verdicts[patch], func(a, b *verdict) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, v := range s.verdicts[patch] {
		doubted := false
		for _, err := range s.API.List(ctx, client.Filter{Doubting: v.RecordID}) {
			if err != nil {
				return nil, err
			}
			doubted = true
		}
		if !doubted {
			return &v.Verdict, v.fault
		}
	}
	return nil, nil
}

// creditVerdict credits those of a verdict's jobs that edited a file of the commit which nothing else accounts for.
func (s *search) creditVerdict(ctx context.Context, n *node, v *record.Verdict) error {
	for _, id := range v.Jobs.Or(nil) {
		if s.jobs[id] == nil {
			text, err := s.API.Record(ctx, id)
			if problem, ok := errors.AsType[*wire.Problem](err); ok && problem.Status == http.StatusNotFound {
				continue // a fork's, which this token doesn't read
			}
			if err == nil {
				err = s.add(ctx, text)
			}
			if err != nil {
				return fmt.Errorf("can't read job %.128q, which an earlier verdict on this work names: %w", id, err)
			}
		}
		if job := s.jobs[id]; job != nil {
			if err := s.creditJob(ctx, n, job); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) creditJob(ctx context.Context, n *node, job *record.Record) error {
	edits, err := s.editsOf(job)
	if err != nil {
		return err
	}
	for _, e := range edits {
		f := n.byPath[e.path]
		if f == nil || f.accounted {
			continue
		}
		spent, err := s.isSpent(ctx, e, f)
		if err != nil {
			return err
		}
		if !spent {
			f.credited = append(f.credited, e)
		}
	}
	return nil
}
