package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxEvidence keeps a change's records inside Lambda's response limit, even with every byte escaped.
const maxEvidence = 2000 << 10

func (s *server) changes(c *call) (reply, error) {
	p, err := c.params("since", "until", "repo", "exception", "agent", "before", "limit", "csv")
	if err != nil {
		return reply{}, err
	}
	q, err := s.changeQuery(c, p)
	if err != nil {
		return reply{}, err
	}
	limit, errLimit := p.limit()
	asCSV, errCSV := p.flag("csv", false)
	if err := cmp.Or(errLimit, errCSV); err != nil {
		return reply{}, err
	}
	if p["before"] != "" && !views.IsChangeCursor(p["before"]) {
		return reply{}, malformed(`before must be the "next" of an earlier page`)
	}
	page, err := s.views.Changes(c.Context(), c.grant.Org, q, p["before"], limit)
	if err == nil && asCSV {
		page.CSV, err = csvOf(page)
		page.Changes = nil
	}
	return jsonReply(http.StatusOK, page), err
}

func (s *server) changeQuery(c *call, p params) (q views.ChangeQuery, err error) {
	q.Repos, q.Exception = c.grant.Repos, p["exception"]
	q.Since, q.Until, err = changes.ParsePeriod(cmp.Or(p["since"], "30d"), p["until"], s.tenants.Now())
	if err != nil {
		return q, malformed("%v", err)
	}
	if q.Exception != "" && q.Exception != wire.AnyException && !slices.Contains(changes.Codes, q.Exception) {
		return q, malformed("exception must be %s or one of %s", wire.AnyException, strings.Join(changes.Codes, ", "))
	}
	if p["agent"] != "" {
		agent, err := p.flag("agent", false)
		if err != nil {
			return q, err
		}
		q.Agent = &agent
	}
	if p["repo"] == "" {
		return q, nil
	}
	q.Repo, err = wire.ParseRepo(p["repo"])
	if err != nil {
		return q, malformed("%v", err)
	}
	names := []string{q.Repo}
	// As in the report, owner/name is that repository on any forge.
	if short := strings.TrimSpace(p["repo"]); q.Repo == "github.com/"+short {
		q.Repo = short
		for _, allowed := range q.Repos {
			if _, path, _ := strings.Cut(allowed, "/"); record.SameName(path, short) {
				names = append(names, allowed)
			}
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return wire.Covers(q.Repos, name) }) {
		return q, c.beyondLimit("those of " + strconv.Quote(q.Repo))
	}
	return q, nil
}

func csvOf(page wire.Changes) (string, error) {
	var gaps []changes.Gap
	if page.Summary != nil {
		gaps = page.Summary.Gaps
	}
	var text strings.Builder
	err := changes.WriteCSV(&text, page.Summary != nil, gaps, func(yield func(*changes.Change, error) bool) {
		for _, change := range page.Changes {
			if !yield(&change, nil) {
				return
			}
		}
	})
	return text.String(), err
}

func (s *server) change(c *call) (reply, error) {
	seq, err := params{"seq": c.PathValue("seq")}.number("seq", 0, 1, maxSeq)
	if err != nil {
		return reply{}, err
	}
	detail, records, err := s.views.Change(c.Context(), c.grant.Org, seq, c.grant.Repos)
	switch {
	case errors.Is(err, ledger.ErrNotFound) && seq > detail.Through && seq <= detail.Length:
		return reply{}, wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable,
			"the index of changes has not reached that record yet; try again in a few minutes")
	case errors.Is(err, ledger.ErrNotFound):
		return reply{}, wire.Problemf(http.StatusNotFound, wire.CodeNotFound,
			"no change to a default branch with that seq is visible to this token; take the seq from the list of changes")
	case err != nil:
		return reply{}, err
	}
	var sealed []ledger.Sealed
	size := 0
	for _, r := range records {
		size += len(r.Body)
		if size > maxEvidence {
			detail.Omitted++
		} else {
			sealed = append(sealed, r)
		}
	}
	return reply{status: http.StatusOK, media: wire.JSON, body: recordsBody(sealed, detail)}, nil
}
