package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/countersign/countersign/shared/wire"
)

// Jobs returns a page of the jobs that the server says meet the filters, starting before a seq unless that is 0.
// Neither they nor the match are verified.
func (c *Client) Jobs(ctx context.Context, filters map[string]string, before int64, limit int) (wire.Jobs, error) {
	query := url.Values{"limit": {strconv.Itoa(min(limit, wire.MaxLimit))}}
	for name, value := range filters {
		query.Set(name, value)
	}
	if before > 0 {
		query.Set("before", strconv.FormatInt(before, 10))
	}
	return call(ctx, c, get("/api/v1/jobs?"+query.Encode()), nil, func(page wire.Jobs) bool {
		return page.Records != nil && (page.Next == nil || *page.Next > 0 && (before == 0 || *page.Next < before))
	})
}
