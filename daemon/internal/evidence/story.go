// Package story fetches jobs with their merges from the control plane, and verifies them.
package evidence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A Story is a job's verified record with its merges.
type Story struct {
	receipt.Receipt
	// Stored is the record as the control plane keeps it.
	Stored []byte
	// Shortfall is a check that could not be made. The story is shown, and the command fails with it.
	Shortfall error
	// ByTree is set when the job names only the tree of the commit that was asked for.
	ByTree bool
}

// ErrUnsigned is the Shortfall of a record that the control plane did not sign.
var ErrUnsigned = console.Failed(errors.New("the record is unsigned, so it is not verified; --allow-unsigned accepts that"))

// A Reader fetches stories and verifies them.
type Reader struct {
	API   *client.Client
	Trust verifier.Trust
	// host is set when the token sees only that host's jobs.
	host string
	// listedMerges are those that listings held, by job and not verified. They stand in for a bundle's.
	listedMerges map[string][][]byte
	// newerPins and published ask at most once.
	newerPins, published func() (keyset.Set, error)
}

// NewReader returns a reader for a token that sees only that host's jobs or, with
// no host, the org's. newerPins is asked when the trusted keys are pinned and lack one.
func NewReader(ctx context.Context, api *client.Client, trust verifier.Trust, host string, newerPins func(context.Context) (keyset.Set, error)) *Reader {
	return &Reader{
		API: api, Trust: trust, host: host, listedMerges: map[string][][]byte{},
		newerPins: sync.OnceValues(func() (keyset.Set, error) { return newerPins(ctx) }),
		published: sync.OnceValues(func() (keyset.Set, error) { return api.Keys(ctx) }),
	}
}

// stories fetches several jobs, and returns those that verify, newest first.
func (rd *Reader) stories(ctx context.Context, jobIDs []string) ([]*Story, error) {
	found, problems := make([]*Story, len(jobIDs)), make([]error, len(jobIDs))
	const workers = 8
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(jobIDs); i += workers {
				var err error
				if found[i], err = rd.story(ctx, jobIDs[i]); err != nil {
					problems[i] = fmt.Errorf("job %s: %w", jobIDs[i], err)
				}
			}
		})
	}
	group.Wait()
	found = slices.DeleteFunc(found, func(s *Story) bool { return s == nil })
	slices.SortFunc(found, func(a, b *Story) int { return int(b.Record.Seq - a.Record.Seq) })
	return found, errors.Join(problems...)
}

func (rd *Reader) story(ctx context.Context, jobID string) (*Story, error) {
	if len(rd.Trust.Keys) == 0 {
		return rd.unbundled(ctx, jobID, nil)
	}
	bundle, err := rd.API.Bundle(ctx, jobID)
	switch {
	case client.HasCode(err, wire.CodeUnsigned) && rd.Trust.AllowUnsigned:
		return rd.unbundled(ctx, jobID, nil)
	case client.HasCode(err, wire.CodeUnsigned):
		return rd.unbundled(ctx, jobID, console.Failed(errors.New(
			"inclusion in the chain is not checked: the control plane says that it has no signing key, though keys for it are known; --allow-unsigned accepts that")))
	case client.Transient(client.Status(err)):
		return rd.unbundled(ctx, jobID, fmt.Errorf("inclusion in the chain is not checked, since no checkpoint could be had; try again later: %w", err))
	case err != nil:
		return nil, noRecord(err)
	}
	proven, err := rd.verifyBundle(bundle)
	if err != nil {
		return nil, rd.Trust.Explain(err)
	}
	return rd.tell(jobID, proven.Record, proven.Texts[0], proven.Hashes[0], proven.Verdict, receipt.History{Merges: proven.Merges})
}

// Bundle returns a job's bundle once it verifies under the trusted keys alone, as an outsider will verify it.
func (rd *Reader) Bundle(ctx context.Context, jobID string) ([]byte, *verify.Proven, error) {
	bundle, err := rd.API.Bundle(ctx, jobID)
	if err != nil {
		return nil, nil, noRecord(err)
	}
	proven, err := verify.Bundle(bundle, rd.Trust.Options)
	if err != nil {
		return nil, nil, rd.Trust.Explain(err)
	}
	if proven.JobID != jobID {
		return nil, nil, console.Failed(fmt.Errorf("the server sent a bundle that is not of job %s", jobID))
	}
	return bundle, proven, nil
}

// noRecord marks a job that has no sealed record as a failed check.
func noRecord(err error) error {
	if errors.Is(err, client.ErrUnsealed) || client.HasCode(err, wire.CodeNotFound) {
		return console.Failed(err)
	}
	return err
}

// verifyBundle follows a change of key. A key that came and went while this host
// wasn't looking is never pinned, and counts only under a pinned key's checkpoint.
func (rd *Reader) verifyBundle(bundle []byte) (*verify.Proven, error) {
	options := rd.Trust.Options
	proven, err := verify.Bundle(bundle, options)
	if !rd.Trust.LacksKey(err) {
		return proven, err
	}
	pins, err := rd.newerPins()
	if err != nil {
		return nil, err
	}
	options.Keys = pins
	proven, unknown := verify.Bundle(bundle, options)
	if !rd.Trust.LacksKey(unknown) {
		return proven, unknown
	}
	published, err := rd.published()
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
func (rd *Reader) unbundled(ctx context.Context, jobID string, shortfall error) (*Story, error) {
	stored, err := rd.API.Record(ctx, jobID)
	if err != nil {
		return nil, noRecord(err)
	}
	var r record.Record
	verdict, err := rd.check(stored, record.VerExecution, &r, &r.Header)
	if err != nil {
		return nil, err
	}
	merges, err := rd.looseMerges(ctx, r, verdict.LastHash)
	if err != nil {
		return nil, err
	}
	s, err := rd.tell(jobID, r, stored, verdict.LastHash, verdict, receipt.History{Merges: merges, Partial: true})
	if err != nil {
		return nil, err
	}
	// A control plane with no key gets its receipt, marked unsigned, but not exit code 0.
	if s.Shortfall = shortfall; verdict.Uncovered > 0 && !rd.Trust.AllowUnsigned {
		s.Shortfall = ErrUnsigned
	}
	return s, nil
}

// looseMerges verifies the merges of a job that were listed before, or are listed under its pull request.
func (rd *Reader) looseMerges(ctx context.Context, r record.Record, hash string) ([]record.Merge, error) {
	listed := slices.Clone(rd.listedMerges[r.JobID])
	if url := r.Delivery.PRURL.String(); IsURL(url) && rd.host == "" {
		for stored, err := range rd.API.List(ctx, client.Filter{PR: url}) {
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
		if _, err := rd.check(stored, record.VerMerge, &m, &m.Header); err != nil {
			return nil, err
		}
		if m.JobID != r.JobID || m.OriginalRecordID != r.RecordID || m.OriginalRecordHash != hash {
			return nil, console.Failed(fmt.Errorf("the merge link at seq %d names another record than that of job %s", m.Seq, r.JobID))
		}
		merges = append(merges, m)
	}
	slices.SortFunc(merges, func(a, b record.Merge) int { return int(a.Seq - b.Seq) })
	return slices.CompactFunc(merges, func(a, b record.Merge) bool { return a.Seq == b.Seq }), nil
}

// check verifies one record of version ver, and decodes it into a value with that header.
func (rd *Reader) check(stored []byte, ver string, into any, header *record.Header) (*verify.Verdict, error) {
	options := rd.Trust.Options
	options.AllowUnsigned = options.AllowUnsigned || len(options.Keys) == 0
	verdict, err := verify.Record(stored, options)
	if err != nil {
		return nil, rd.Trust.Explain(err)
	}
	if verdict.Format != verify.FormatCountersign || json.Unmarshal(stored, into) != nil || header.Ver != ver {
		return nil, console.Failed(fmt.Errorf("the server sent something other than a %s record", ver))
	}
	return verdict, nil
}

func (rd *Reader) tell(jobID string, r record.Record, stored []byte, hash string, v *verify.Verdict, h receipt.History) (*Story, error) {
	if r.JobID != jobID {
		return nil, console.Failed(fmt.Errorf("the server sent a record that is not the execution record of job %s", jobID))
	}
	rc := receipt.Receipt{Record: r, Hash: hash, Keys: rd.Trust.Source, HostPinned: v.HostsPinned, History: &h}
	if v.Included {
		rc.Checkpoint = v.Checkpoint
	}
	return &Story{Receipt: rc, Stored: stored}, nil
}

// Shortfalls returns each distinct shortfall once.
func Shortfalls(stories []*Story) error {
	var all []error
	for _, s := range stories {
		if s.Shortfall != nil && !slices.ContainsFunc(all, func(err error) bool { return err.Error() == s.Shortfall.Error() }) {
			all = append(all, s.Shortfall)
		}
	}
	return errors.Join(all...)
}
