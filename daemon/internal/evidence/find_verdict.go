package evidence

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// verdictSearch finds, among the records listed for a commit or a pull request, the newest verdict on it.
type verdictSearch struct {
	filter client.Filter
	// verdict is on the commit or pull request itself, and merge says that the commit merged a pull request. Neither is verified.
	verdict, merge []byte
}

// see takes a listed record. They come newest first.
func (s *verdictSearch) see(ver string, stored []byte) {
	var v record.Verdict
	var f record.Forge
	switch {
	case ver == record.VerVerdict && s.verdict == nil && json.Unmarshal(stored, &v) == nil:
		if v.FromGateFleet() && mergeMatches(s.filter, v.Head, v.PRURL) {
			s.verdict = stored
		}
	case ver == record.VerForge && s.merge == nil && json.Unmarshal(stored, &f) == nil:
		if sameName(f.Merge.Or(record.ForgeMerge{}).Commit, s.filter.Commit) {
			s.merge = stored
		}
	}
}

// jobsByVerdict returns the jobs and tests that a verified verdict puts behind what was sought.
func (rd *Reader) jobsByVerdict(ctx context.Context, s verdictSearch) ([]string, error) {
	whole := s.filter.PR != ""
	if s.merge != nil {
		var merge record.Forge
		if err := rd.checkUnderPins(ctx, s.merge, record.VerForge, &merge, &merge.Header); err != nil {
			return nil, err
		}
		head, known := merge.PullRequest.Or(record.PullRequest{}).Head.Get()
		if !known {
			return nil, nil
		}
		s, whole = verdictSearch{filter: client.Filter{Commit: head}}, true
		for stored, err := range rd.api.List(ctx, s.filter) {
			if err != nil {
				return nil, err
			}
			s.see(peek(stored).Ver, stored)
		}
	}
	if s.verdict == nil {
		return nil, nil
	}
	var v record.Verdict
	if err := rd.checkUnderPins(ctx, s.verdict, record.VerVerdict, &v, &v.Header); err != nil {
		return nil, err
	}
	if whole {
		return slices.Concat(v.Jobs.Or(nil), v.Tests.Or(nil)), nil
	}
	var jobs []string
	for _, c := range v.Commits.Or(nil) {
		if c.Commit == s.filter.Commit {
			jobs = c.Jobs.Or(nil)
		}
	}
	return slices.Concat(jobs, v.Tests.Or(nil)), nil
}

// checkUnderPins is [Reader.check], following the control plane to a newer key.
func (rd *Reader) checkUnderPins(ctx context.Context, stored []byte, ver string, into any, header *record.Header) error {
	_, err := rd.check(stored, ver, into, header)
	if verify.RuleOf(err) != verify.RuleUnknownKey {
		return err
	}
	published, err := rd.published()
	if err != nil {
		return err
	}
	newer := *rd
	newer.trust.Keys = rd.trust.Keys.Follow(published)
	_, err = newer.check(stored, ver, into, header)
	return err
}
