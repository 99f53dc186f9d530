package api

import (
	"cmp"
	"net/http"
	"regexp"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/wire"
)

var eventCursor = regexp.MustCompile(`^\d{4}-\d\d-\d\d-\d{19}$`)

func (s *server) overview(c *call) (reply, error) {
	if len(c.grant.Repos) > 0 {
		return reply{}, c.beyondLimit("the overview, which is the whole org's")
	}
	p, err := c.params("since", "until", "before")
	if err != nil {
		return reply{}, err
	}
	if p["before"] != "" && !eventCursor.MatchString(p["before"]) {
		return reply{}, malformed(`before must be the "next" of failed_gates or of revocations`)
	}
	now := s.tenants.Now()
	since, until, err := wholeDays(cmp.Or(p["since"], "30d"), p["until"], now)
	if err != nil {
		return reply{}, err
	}

	var (
		o                    wire.Overview
		summary              wire.ChangeSummary
		failing              wire.CappedCount
		backlog              wire.Backlog
		ofChanges, ofFailing wire.Coverage
	)
	org := c.grant.Org
	group, ctx := tasks.WithContext(c.Context())
	group.Go(func() (err error) {
		o, err = s.views.Totals(ctx, org, since, until, p["before"])
		return err
	})
	group.Go(func() (err error) {
		summary, ofChanges, err = s.views.ChangeSummary(ctx, org, views.ChangeQuery{Query: changes.Query{Since: since, Until: until}})
		return err
	})
	group.Go(func() error {
		page, coverage, err := s.views.FailingHosts(ctx, org, now, "", wire.MaxHostStatuses)
		failing, ofFailing = wire.CappedCount{Count: len(page.Items), More: page.Next != nil}, coverage
		return err
	})
	group.Go(func() (err error) {
		backlog, err = s.ledger.Backlog(ctx, org)
		return err
	})
	if err := group.Wait(); err != nil {
		return reply{}, err
	}
	o.Changes = wire.OverviewChanges{ChangeCounts: summary.Totals, Gaps: wire.CappedCount{Count: len(summary.Gaps), More: summary.GapsCut}}
	o.FailingHosts, o.Backlog = failing, backlog
	// Each view has read the chain's length for itself, so a lesser seq alone doesn't show that one is behind.
	for _, coverage := range []wire.Coverage{ofChanges, ofFailing} {
		if coverage.Length-coverage.Through > o.Length-o.Through {
			o.Coverage = coverage
		}
	}
	return jsonReply(http.StatusOK, o), nil
}

// wholeDays widens a period to UTC midnights. With no end, it runs to the end of today.
func wholeDays(start, end string, now time.Time) (since, until time.Time, err error) {
	const day = 24 * time.Hour
	since, until, err = changes.ParsePeriod(start, end, now)
	if err != nil {
		return since, until, malformed("%v", err)
	}
	last := now
	if end != "" {
		last = until.Add(-time.Nanosecond)
	}
	since, until = since.Truncate(day), last.UTC().Truncate(day).Add(day)
	switch {
	case !since.Before(until):
		err = malformed("the period starts after today; choose an earlier start")
	case until.Sub(since) > wire.MaxOverviewDays*day:
		err = malformed("an overview covers at most %d days; choose a shorter period", wire.MaxOverviewDays)
	}
	return since, until, err
}
