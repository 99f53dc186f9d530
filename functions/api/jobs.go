package api

import (
	"net/http"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

func (s *server) jobs(c *call) (reply, error) {
	p, err := c.params(slices.Concat(search.Filters, []string{"before", "limit"})...)
	if err != nil {
		return reply{}, err
	}
	q := views.JobQuery{Repos: c.grant.Repos}
	q.Query, err = search.Parse(p, time.Now())
	if err != nil {
		return reply{}, malformed("%v", err)
	}
	q.Before, err = p.number("before", 0, 1, maxSeq)
	if err != nil {
		return reply{}, err
	}
	q.Limit, err = p.limit()
	if err != nil {
		return reply{}, err
	}
	if c.grant.Scope == wire.ScopeAttest {
		q.Host = c.grant.Daemon.ID
	}
	// An empty page would say that there are no such jobs.
	if p["host"] != "" && !c.mayRead(p["host"]) {
		return reply{}, wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
			"a host's token lists only its own jobs; for another host's set KIWI_TOKEN to a read token")
	}
	if p["repo"] != "" && len(q.Repos) > 0 && !search.SpellsOneOf(q.Repos, p["repo"]) {
		return reply{}, c.beyondLimit("those of another repository")
	}
	page, err := s.views.Jobs(c.Context(), c.grant.Org, q)
	if err != nil {
		return reply{}, err
	}
	body := appendRecords(appendRecords([]byte("{"), "records", page.Jobs), "merges", page.Merges)
	body = appendRecords(body, "verdicts", page.Verdicts)
	return reply{status: http.StatusOK, media: wire.JSON, body: append(body, jsonLine(page.JobSearch)[1:]...)}, nil
}
