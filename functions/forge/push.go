package forge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/countersign/countersign/shared/record"
)

// A Push moved a repository's default branch. An empty string is unknown.
type Push struct {
	RepoID        int64
	Repo          string // host/owner/name
	Ref           string
	Before, After string
	Forced        record.Fact[bool]
	By            string // a bare login
	At            string
	// Delivery is the forge's id for the event.
	Delivery string
}

// Pushed stores a push. Once it returns nil, its record is sealed with no further call.
func (m *Matcher) Pushed(ctx context.Context, org string, p Push) error {
	if p.Before == "" || p.After == "" {
		return fmt.Errorf("%w: the push lacks its before or its after", ErrInvalid)
	}
	// A branch can make the same move twice, so the time is part of a push's name. The delivery's
	// id stands in only where there is none: it isn't signed, so a replay could change it.
	name := sha256.Sum256(fmt.Appendf(nil, "%q", []string{p.Ref, p.Before, p.After, cmp.Or(p.At, p.Delivery)}))
	f := newRecord(org, p.Repo, p.RepoID, record.EventPush, fmt.Sprintf("%x", name[:16]), p.At)
	f.Push = record.Known(record.Push{
		Ref: record.Known(p.Ref), Before: record.Known(p.Before), After: record.Known(p.After), Forced: p.Forced, By: login(p.By),
	})
	return m.accept(ctx, f)
}
