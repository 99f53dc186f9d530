// Package evidence reads the chain back, and verifies what it reads: jobs with their merges, exports, and the heads of audit logs.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A Job is a verified record with its merges.
type Job struct {
	receipt.Receipt
	// Stored is the record as the control plane keeps it.
	Stored []byte
	// Unchecked is a check that could not be made. The job can be shown, but is not proven.
	Unchecked error
	// ByTree is set when the job names only the tree of the commit that was asked for.
	ByTree bool
	// ByVerdict is set when only a gate's verdict ties the job to what was asked for.
	ByVerdict bool
}

// A Reader fetches jobs and verifies them.
type Reader struct {
	// KeySource says where the trusted keys came from.
	KeySource string

	host  *host.Host
	api   *client.Client
	trust verify.Options
	// hostID is set when the token sees only that host's jobs.
	hostID string
	// listedMerges are those that listings held, by job and not verified. They stand in for a bundle's.
	listedMerges map[string][][]byte
	// published asks at most once.
	published func() (keyset.Set, error)
}

// Open returns a reader with the user's token, or else the host's. With no keySource, it trusts the keys that the server publishes.
func Open(ctx context.Context, h *host.Host, trust verify.Options, keySource string) (*Reader, error) {
	api, who, err := h.AsReader(ctx)
	if err != nil {
		return nil, err
	}
	rd := &Reader{KeySource: keySource, host: h, api: api, trust: trust, hostID: who.DaemonID, listedMerges: map[string][][]byte{}}
	rd.published = sync.OnceValues(func() (keyset.Set, error) { return api.Keys(ctx) })
	rd.trust.Org = cmp.Or(trust.Org, who.OrgID)
	rd.trust.AllowDoubt = true // each Job says so
	if keySource == "" {
		rd.KeySource = "fetched just now from the server that sent the record; pin it with --keys"
		rd.trust.Keys, err = rd.published()
	}
	return rd, err
}

// jobs fetches several jobs, and returns those that verify, newest first.
func (rd *Reader) jobs(ctx context.Context, jobIDs []string) ([]*Job, error) {
	found, problems := make([]*Job, len(jobIDs)), make([]error, len(jobIDs))
	const workers = 8
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(jobIDs); i += workers {
				var err error
				found[i], err = rd.job(ctx, jobIDs[i])
				if err != nil {
					problems[i] = fmt.Errorf("job %s: %w", jobIDs[i], err)
				}
			}
		})
	}
	group.Wait()
	found = slices.DeleteFunc(found, func(s *Job) bool { return s == nil })
	slices.SortFunc(found, func(a, b *Job) int { return int(b.Record.Seq - a.Record.Seq) })
	return found, errors.Join(problems...)
}

func (rd *Reader) job(ctx context.Context, jobID string) (*Job, error) {
	if len(rd.trust.Keys) == 0 {
		return rd.unbundled(ctx, jobID, nil)
	}
	bundle, proven, err := rd.api.ProveJob(ctx, jobID, rd.trust)
	switch {
	case client.HasCode(err, wire.CodeUnsigned) && rd.trust.AllowUnsigned:
		return rd.unbundled(ctx, jobID, nil)
	case client.HasCode(err, wire.CodeUnsigned):
		return rd.unbundled(ctx, jobID, ErrKeyDenied)
	case client.Transient(client.Status(err)):
		const why = "inclusion in the chain and revocations are not checked, since no bundle could be had; " +
			"try again later: %w"
		return rd.unbundled(ctx, jobID, fmt.Errorf(why, err))
	case verify.RuleOf(err) == verify.RuleUnknownKey && rd.KeySource == receipt.KeysPinned:
		proven, err = rd.underNewerKeys(ctx, bundle)
		if err == nil {
			err = client.CheckFresh(proven)
		}
	}
	if err != nil {
		return nil, rd.notFound(jobID, err)
	}
	s, err := rd.describe(jobID, proven.Record, proven.Texts[0], proven.Hashes[0], proven.Verdict, receipt.History{Merges: proven.Merges})
	if err != nil {
		return nil, err
	}
	s.Enrolment, s.Revocations, s.Doubt = proven.Enrolment, proven.Revocations, proven.Doubt
	return s, nil
}

// Bundle returns a job's bundle once it verifies under the trusted keys alone, as an outsider will verify it.
// The caller must tell of a doubt, for which the outsider's check fails.
func (rd *Reader) Bundle(ctx context.Context, jobID string) ([]byte, *verify.Proven, error) {
	bundle, proven, err := rd.api.ProveJob(ctx, jobID, rd.trust)
	return bundle, proven, rd.notFound(jobID, err)
}

// notFound marks the error of a job that has no sealed record.
func (rd *Reader) notFound(jobID string, err error) error {
	if errors.Is(err, client.ErrUnsealed) || client.HasCode(err, wire.CodeNotFound) {
		if !errors.Is(err, client.ErrUnsealed) && rd.host.IsSpooled(jobID) {
			return fmt.Errorf("job %s is %w", jobID, ErrStillSpooled)
		}
		return NotFound{err}
	}
	return err
}

// underNewerKeys follows a change of key. A key that came and went while this host
// wasn't looking is never pinned, and counts only under a pinned key's checkpoint.
func (rd *Reader) underNewerKeys(ctx context.Context, bundle []byte) (proven *verify.Proven, err error) {
	options := rd.trust
	unknown := rd.host.UnderPins(ctx, options.Keys, func(pins keyset.Set) (err error) {
		options.Keys = pins
		proven, err = verify.Bundle(bundle, options)
		return err
	})
	if verify.RuleOf(unknown) != verify.RuleUnknownKey {
		return proven, unknown
	}
	published, err := rd.published()
	if err != nil {
		return nil, err
	}
	pins := options.Keys
	options.Keys = slices.Concat(pins, published)
	proven, err = verify.Bundle(bundle, options)
	if err != nil {
		return nil, err
	}
	if _, err := proof.Open(proven.Checkpoint.Note, pins, proven.Org); err != nil {
		return nil, unknown
	}
	return proven, nil
}

// unbundled checks signatures alone.
func (rd *Reader) unbundled(ctx context.Context, jobID string, unchecked error) (*Job, error) {
	stored, err := rd.api.Record(ctx, jobID)
	if err != nil {
		return nil, rd.notFound(jobID, err)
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
	s, err := rd.describe(jobID, r, stored, verdict.LastHash, verdict, receipt.History{Merges: merges, Partial: true})
	if err != nil {
		return nil, err
	}
	// A control plane with no key gets its receipt, marked unsigned, but not exit code 0.
	s.Unchecked = unchecked
	if verdict.Uncovered > 0 && !rd.trust.AllowUnsigned {
		s.Unchecked = ErrUnsigned
	}
	return s, nil
}

// looseMerges verifies the merges of a job that were listed before, or are listed under its pull request.
func (rd *Reader) looseMerges(ctx context.Context, r record.Record, hash string) ([]record.Merge, error) {
	listed := slices.Clone(rd.listedMerges[r.JobID])
	if url := r.Delivery.PRURL.String(); IsURL(url) && rd.hostID == "" {
		for stored, err := range rd.api.List(ctx, client.Filter{PR: url}) {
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
			return nil, client.WrongAnswerf("the merge link at seq %d names another record than that of job %s", m.Seq, r.JobID)
		}
		merges = append(merges, m)
	}
	slices.SortFunc(merges, func(a, b record.Merge) int { return int(a.Seq - b.Seq) })
	return slices.CompactFunc(merges, func(a, b record.Merge) bool { return a.Seq == b.Seq }), nil
}

// check verifies one record of version ver, and decodes it into a value with that header.
func (rd *Reader) check(stored []byte, ver string, into any, header *record.Header) (*verify.Verdict, error) {
	options := rd.trust
	options.AllowUnsigned = options.AllowUnsigned || len(options.Keys) == 0
	verdict, err := verify.Record(stored, options)
	if err != nil {
		return nil, err
	}
	if verdict.Format != verify.FormatCountersign || json.Unmarshal(stored, into) != nil || header.Ver != ver {
		return nil, client.WrongAnswerf("the server sent something other than a %s record", ver)
	}
	return verdict, nil
}

func (rd *Reader) describe(jobID string, r record.Record, stored []byte, hash string, v *verify.Verdict, h receipt.History) (*Job, error) {
	if r.JobID != jobID {
		return nil, client.WrongAnswerf("the server sent a record that is not the execution record of job %s", jobID)
	}
	rc := receipt.Receipt{Record: r, Hash: hash, Keys: rd.KeySource, HostPinned: v.HostsPinned, History: &h}
	if v.Included {
		rc.Checkpoint = v.Checkpoint
	}
	return &Job{Receipt: rc, Stored: stored}, nil
}

// InDoubt returns an error that names the jobs that a revocation has put in doubt, or nil.
func InDoubt(jobs []*Job) error {
	doubted := slices.DeleteFunc(slices.Clone(jobs), func(s *Job) bool { return s.Doubt == nil })
	if len(doubted) == 0 {
		return nil
	}
	err := Doubted(doubted[0].Record.JobID, doubted[0].Doubt)
	if len(doubted) > 1 {
		err = fmt.Errorf("%w; %d of these jobs are in doubt", err, len(doubted))
	}
	return err
}

// Unchecked returns each distinct check that could not be made once.
func Unchecked(jobs []*Job) error {
	var all []error
	for _, s := range jobs {
		if s.Unchecked != nil && !slices.ContainsFunc(all, func(err error) bool { return err.Error() == s.Unchecked.Error() }) {
			all = append(all, s.Unchecked)
		}
	}
	return errors.Join(all...)
}
