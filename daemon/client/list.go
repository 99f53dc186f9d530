package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/countersign/countersign/shared/wire"
)

// A Filter selects records by at most one of its texts.
type Filter struct {
	// Repo is host/owner/name and PR a URL; both list merges too. Commit finds
	// jobs by their head commit and merges by their merge commit.
	Repo, Commit, Tree, PR, Host string
	// Refused is a repository, or "unknown". It finds the jobs that a critic rejected or whose integrity check failed.
	Refused string
	// Admin is "actions" for the org's admin links, or "runners" for the enrolments of ephemeral hosts, which that leaves out.
	Admin string
	// Doubting is the record_id of a host's record. It finds the admin links that put that record in doubt.
	Doubting string
	// After, if set, is a seq. The records that follow it are listed, oldest first.
	After int64
	// Limit is the size of a page, or 0 for the server's default.
	Limit int
	// Grow makes each page four times the one before, for a caller that usually needs few records and sometimes many.
	Grow bool
}

// List yields the records that the server says match f, newest first. Neither
// they nor the match are verified. A match is as new as its acceptance, so seqs may go up.
func (c *Client) List(ctx context.Context, f Filter) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		query, cursor := url.Values{"order": {"desc"}}, "before"
		if f.After > 0 {
			query, cursor = url.Values{"after": {strconv.FormatInt(f.After, 10)}}, "after"
		}
		filters := map[string]string{
			"repo": f.Repo, "commit": f.Commit, "tree": f.Tree, "pr": f.PR, "host": f.Host, "refused": f.Refused, "admin": f.Admin,
			"doubting": f.Doubting,
		}
		for name, value := range filters {
			if value != "" {
				query.Set(name, value)
			}
		}
		limit := min(f.Limit, wire.MaxLimit)
		for asked := map[int64]bool{}; ; {
			if limit > 0 {
				query.Set("limit", strconv.Itoa(limit))
			}
			if f.Grow {
				limit = min(4*limit, wire.MaxLimit)
			}
			page, err := call(ctx, c, get("/api/v1/records?"+query.Encode()), nil, func(p wire.Page) bool {
				return p.Records != nil && (p.Next == nil || !asked[*p.Next])
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, stored := range page.Records {
				if !yield(stored, nil) {
					return
				}
			}
			if page.Next == nil {
				return
			}
			asked[*page.Next] = true
			query.Set(cursor, strconv.FormatInt(*page.Next, 10))
		}
	}
}
