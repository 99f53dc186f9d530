package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/wire"
)

// maxSealWaits is how often Find waits for a record that is being sealed.
const maxSealWaits = 5

// ErrSealing reports that a search can't be answered in full yet.
var ErrSealing = errors.New("the control plane has accepted a record of this work and not sealed it yet; try again in a minute")

// Find returns the records that the server says hold any of the keys, each once, and the keys that have more than came.
// Neither the records nor the match are verified. It waits briefly for one that is not sealed yet, and then gives [ErrSealing].
func (c *Client) Find(ctx context.Context, keys []wire.Key) (records [][]byte, cut []wire.Key, err error) {
	seen := map[[sha256.Size]byte]bool{}
	keys = distinct(keys)
	for waits := 0; ; waits++ {
		var unsealed []wire.Key
		for len(keys) > 0 {
			asked := keys[:min(len(keys), wire.MaxKeys)]
			found, err := c.findOnce(ctx, asked)
			if err != nil {
				return nil, nil, err
			}
			for _, stored := range found.Records {
				if sum := sha256.Sum256(stored); !seen[sum] {
					records, seen[sum] = append(records, stored), true
				}
			}
			cut, unsealed = append(cut, found.Cut...), append(unsealed, found.Unsealed...)
			keys = keys[len(asked)-len(found.Rest):]
			copy(keys, found.Rest)
		}
		if len(unsealed) == 0 {
			return records, distinct(cut), nil
		}
		if waits == maxSealWaits {
			return nil, nil, ErrSealing
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(c.backoff * time.Duration(waits+1)):
		}
		keys = distinct(unsealed)
	}
}

// findOnce accepts only an answer that speaks of the keys asked, and leaves fewer to ask.
func (c *Client) findOnce(ctx context.Context, asked []wire.Key) (wire.Found, error) {
	unasked := func(key wire.Key) bool { return !slices.Contains(asked, key) }
	return call(ctx, c, request{method: http.MethodPost, path: "/api/v1/records/find"}, wire.Find{Keys: asked}, func(f wire.Found) bool {
		return f.Records != nil && len(f.Rest) < len(asked) && !slices.ContainsFunc(slices.Concat(f.Rest, f.Cut, f.Unsealed), unasked)
	})
}

func distinct(keys []wire.Key) []wire.Key { return slices.Compact(slices.Sorted(slices.Values(keys))) }

// RepoNames returns the other names under which the server says that a repository's jobs may be recorded.
func (c *Client) RepoNames(ctx context.Context, repo string) (wire.RepoNames, error) {
	return call(ctx, c, get("/api/v1/repo-names?repo="+url.QueryEscape(repo)), nil, func(n wire.RepoNames) bool {
		return n.Earlier != nil && n.Forks != nil
	})
}
