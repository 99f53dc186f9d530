package origin

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// verified checks a record under the pinned keys, and those that they have named.
// A host whose passes don't count still shows where work came from, so no host is pinned.
func (s *search) verified(ctx context.Context, text []byte) (*verify.Verdict, error) {
	verdict, err := verify.Record(text, verify.Options{Keys: s.Trust.Keys, Org: s.Trust.Org, AllowUnsigned: s.Trust.AllowUnsigned})
	if verify.RuleOf(err) != verify.RuleUnknownKey || s.followedKeys {
		return verdict, err
	}
	published, err := s.API.Keys(ctx)
	if err != nil {
		return nil, fmt.Errorf("its key is not pinned, and the key set can't be had: %w", err)
	}
	s.Trust.Keys, s.followedKeys = s.Trust.Keys.Follow(published), true
	return s.verified(ctx, text)
}

// predatesPins reports whether a record failed only as one does that is older than the pinned keys.
// The chain keeps those for good, so they must not stop every later change to their files.
func predatesPins(err error) bool {
	return verify.RuleOf(err) == verify.RuleUnknownKey || verify.RuleOf(err) == verify.RuleUnsigned
}

// readJob returns a job's record, and notes it if its signature could not be checked.
func (s *search) readJob(ctx context.Context, text []byte) (*record.Record, error) {
	verdict, err := s.verified(ctx, text)
	if err == nil {
		return &verdict.Job.Record, nil
	}
	var job record.Record
	if !predatesPins(err) || json.Unmarshal(text, &job) != nil || !record.ValidID(job.JobID) {
		return nil, err
	}
	s.unverified[job.JobID] = true
	return &job, nil
}
