package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/ledger"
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
	unrevoked, err := s.unrevokedHosts(c.Context(), c.grant.Org, page.Jobs)
	if err != nil {
		unrevoked = nil // the list is still good, and the reader asks about each host
	}
	rest := struct {
		UnrevokedHosts []string `json:"unrevoked_hosts"`
		wire.JobSearch
	}{unrevoked, page.JobSearch}
	body := appendRecords(appendRecords([]byte("{"), "records", page.Jobs), "merges", page.Merges)
	body = appendRecords(body, "verdicts", page.Verdicts)
	return reply{status: http.StatusOK, media: wire.JSON, body: append(body, jsonLine(rest)[1:]...)}, nil
}

// unrevokedHosts spares the reader of those jobs a bundle for each host that nobody has revoked. A revocation holds before its link
// is sealed, which only the tenant's items show. They know only a host's last invite, so the view says that it had no other.
func (s *server) unrevokedHosts(ctx context.Context, org string, jobs []ledger.Sealed) (unrevoked []string, err error) {
	var ids []string
	for _, job := range jobs {
		var signed struct {
			Execution struct {
				Host string `json:"daemon_id"`
			} `json:"execution"`
		}
		if err := json.Unmarshal(job.Body, &signed); err != nil {
			return nil, err
		}
		ids = append(ids, signed.Execution.Host)
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if len(ids) == 0 {
		return nil, nil
	}
	var daemons []wire.Daemon
	reading := tasks.New()
	reading.Go(func() (err error) {
		daemons, err = s.tenants.DaemonsByID(ctx, org, ids)
		return err
	})
	invites, err := s.views.SoleInvites(ctx, org, ids)
	if err := cmp.Or(reading.Wait(), err); err != nil {
		return nil, err
	}
	for _, d := range daemons {
		if invite, sole := invites[d.ID]; sole && invite == d.InviteID && d.RevokedAt.IsZero() {
			unrevoked = append(unrevoked, d.ID)
		}
	}
	return unrevoked, nil
}
