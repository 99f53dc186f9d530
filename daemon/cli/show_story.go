package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/receipt"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A story is a job's verified record with its merges.
type story struct {
	receipt.Receipt
	stored []byte
	// shortfall is a check that could not be made. The story is shown, and the command fails with it.
	shortfall error
}

var errUnsignedRecord = failed(errors.New("the record is unsigned, so it is not verified; --allow-unsigned accepts that"))

// A storyReader fetches stories and verifies them.
type storyReader struct {
	api   *client.Client
	trust trust
	// host is set when the token sees only that host's jobs.
	host string
	// listedMerges are those that listings held, by job and not verified. They stand in for a bundle's.
	listedMerges map[string][][]byte
	// newerPins and published ask at most once.
	newerPins, published func() (keyset.Set, error)
}

func (a *app) openStories(cmd *cobra.Command, flags *trustFlags) (*storyReader, error) {
	t, err := flags.resolve(cmd)
	if err != nil && !notEnrolled(err) {
		return nil, err
	}
	api, who, err := a.caller(cmd.Context())
	if err != nil {
		return nil, err
	}
	if t.Org == "" {
		t.Org = who.OrgID
	}
	if t.source == "" {
		if t.Keys, err = api.Keys(cmd.Context()); err != nil {
			return nil, err
		}
		t.source = "fetched just now from the server that sent the record; pin it with --keys"
	}
	return &storyReader{
		api: api, trust: t, host: who.DaemonID, listedMerges: map[string][][]byte{},
		newerPins: sync.OnceValues(func() (keyset.Set, error) { return a.newerPins(cmd.Context()) }),
		published: sync.OnceValues(func() (keyset.Set, error) { return api.Keys(cmd.Context()) }),
	}, nil
}

// stories fetches several jobs, and returns those that verify, newest first.
func (sr *storyReader) stories(ctx context.Context, jobIDs []string) ([]*story, error) {
	found, problems := make([]*story, len(jobIDs)), make([]error, len(jobIDs))
	const workers = 8
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(jobIDs); i += workers {
				var err error
				if found[i], err = sr.story(ctx, jobIDs[i]); err != nil {
					problems[i] = fmt.Errorf("job %s: %w", jobIDs[i], err)
				}
			}
		})
	}
	group.Wait()
	found = slices.DeleteFunc(found, func(s *story) bool { return s == nil })
	slices.SortFunc(found, func(a, b *story) int { return int(b.Record.Seq - a.Record.Seq) })
	return found, errors.Join(problems...)
}

func (sr *storyReader) story(ctx context.Context, jobID string) (*story, error) {
	if len(sr.trust.Keys) == 0 {
		return sr.unbundled(ctx, jobID, nil)
	}
	bundle, err := sr.api.Bundle(ctx, jobID)
	problem, answered := errors.AsType[*wire.Problem](err)
	switch {
	case answered && problem.Code == wire.CodeUnsigned && sr.trust.AllowUnsigned:
		return sr.unbundled(ctx, jobID, nil)
	case answered && problem.Code == wire.CodeUnsigned:
		return sr.unbundled(ctx, jobID, failed(errors.New(
			"inclusion in the chain is not checked: the control plane says that it has no signing key, though keys for it are known; --allow-unsigned accepts that")))
	case client.Transient(client.Status(err)):
		return sr.unbundled(ctx, jobID, fmt.Errorf("inclusion in the chain is not checked, since no checkpoint could be had; try again later: %w", err))
	case err != nil:
		return nil, noRecord(jobID, err)
	}
	proven, err := sr.verifyBundle(bundle)
	if err != nil {
		return nil, sr.trust.explain(err)
	}
	return sr.tell(jobID, proven.Record, proven.Texts[0], proven.Hashes[0], proven.Verdict, receipt.History{Merges: proven.Merges})
}

// verifyBundle follows a change of key. A key that came and went while this host
// wasn't looking is never pinned, and counts only under a pinned key's checkpoint.
func (sr *storyReader) verifyBundle(bundle []byte) (*verify.Proven, error) {
	options := sr.trust.Options
	proven, err := verify.Bundle(bundle, options)
	if !sr.trust.lacksKey(err) {
		return proven, err
	}
	pins, err := sr.newerPins()
	if err != nil {
		return nil, err
	}
	options.Keys = pins
	proven, unknown := verify.Bundle(bundle, options)
	if !sr.trust.lacksKey(unknown) {
		return proven, unknown
	}
	published, err := sr.published()
	if err != nil {
		return nil, err
	}
	options.Keys = slices.Concat(pins, published)
	if proven, err = verify.Bundle(bundle, options); err != nil {
		return nil, err
	}
	if _, err := proof.Open(proven.Checkpoint.Note, pins, proven.Org); err != nil {
		return nil, unknown
	}
	return proven, nil
}

// unbundled checks signatures alone.
func (sr *storyReader) unbundled(ctx context.Context, jobID string, shortfall error) (*story, error) {
	stored, err := sr.api.Record(ctx, jobID)
	if err != nil {
		return nil, noRecord(jobID, err)
	}
	var r record.Record
	verdict, err := sr.check(stored, record.VerExecution, &r, &r.Header)
	if err != nil {
		return nil, err
	}
	merges, err := sr.looseMerges(ctx, r, verdict.LastHash)
	if err != nil {
		return nil, err
	}
	s, err := sr.tell(jobID, r, stored, verdict.LastHash, verdict, receipt.History{Merges: merges, Partial: true})
	if err != nil {
		return nil, err
	}
	// A control plane with no key gets its receipt, marked unsigned, but not exit code 0.
	if s.shortfall = shortfall; verdict.Uncovered > 0 && !sr.trust.AllowUnsigned {
		s.shortfall = errUnsignedRecord
	}
	return s, nil
}

// looseMerges verifies the merges of a job that were listed before, or are listed under its pull request.
func (sr *storyReader) looseMerges(ctx context.Context, r record.Record, hash string) ([]record.Merge, error) {
	listed := slices.Clone(sr.listedMerges[r.JobID])
	if url := r.Delivery.PRURL.String(); isURL(url) && sr.host == "" {
		for stored, err := range sr.api.List(ctx, client.Filter{PR: url}) {
			if err != nil {
				return nil, err
			}
			if h := peek(stored); h.Ver == record.VerMerge && h.JobID == r.JobID {
				listed = append(listed, stored)
			}
		}
	}
	var merges []record.Merge
	for _, stored := range listed {
		var m record.Merge
		if _, err := sr.check(stored, record.VerMerge, &m, &m.Header); err != nil {
			return nil, err
		}
		if m.JobID != r.JobID || m.OriginalRecordID != r.RecordID || m.OriginalRecordHash != hash {
			return nil, failed(fmt.Errorf("the merge link at seq %d names another record than that of job %s", m.Seq, r.JobID))
		}
		merges = append(merges, m)
	}
	slices.SortFunc(merges, func(a, b record.Merge) int { return int(a.Seq - b.Seq) })
	return slices.CompactFunc(merges, func(a, b record.Merge) bool { return a.Seq == b.Seq }), nil
}

// check verifies one record of version ver, and decodes it into a value with that header.
func (sr *storyReader) check(stored []byte, ver string, into any, header *record.Header) (*verify.Verdict, error) {
	options := sr.trust.Options
	options.AllowUnsigned = options.AllowUnsigned || len(options.Keys) == 0
	verdict, err := verify.Record(stored, options)
	if err != nil {
		return nil, sr.trust.explain(err)
	}
	if verdict.Format != verify.FormatCountersign || json.Unmarshal(stored, into) != nil || header.Ver != ver {
		return nil, failed(fmt.Errorf("the server sent something other than a %s record", ver))
	}
	return verdict, nil
}

func (sr *storyReader) tell(jobID string, r record.Record, stored []byte, hash string, v *verify.Verdict, h receipt.History) (*story, error) {
	if r.JobID != jobID {
		return nil, failed(fmt.Errorf("the server sent a record that is not the execution record of job %s", jobID))
	}
	rc := receipt.Receipt{Record: r, Hash: hash, Keys: sr.trust.source, HostPinned: v.HostsPinned, History: &h}
	if v.Included {
		rc.Checkpoint = v.Checkpoint
	}
	return &story{Receipt: rc, stored: stored}, nil
}

// shortfalls returns each distinct shortfall once.
func shortfalls(stories []*story) error {
	var all []error
	for _, s := range stories {
		if s.shortfall != nil && !slices.ContainsFunc(all, func(err error) bool { return err.Error() == s.shortfall.Error() }) {
			all = append(all, s.shortfall)
		}
	}
	return errors.Join(all...)
}
