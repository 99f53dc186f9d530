package api

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const maxSeq = 1 << 53

func recordReply(status int, sealed *ledger.Sealed) reply {
	return reply{status: status, media: wire.JSON, body: sealed.Body}.with(wire.RecordHashHeader, sealed.Hash)
}

func pendingReply(job, id string) reply {
	result := wire.Result{Status: http.StatusAccepted, JobID: job, RecordID: id}
	return jsonReply(http.StatusAccepted, result).with("Retry-After", "1")
}

func (s *server) jobRecord(c *call) (reply, error) {
	return s.withJob(c, func(_ string, found ledger.Found) (reply, error) {
		return recordReply(http.StatusOK, found.Sealed), nil
	})
}

// withJob answers for the job in the path, once it is sealed and if the caller may read it.
func (s *server) withJob(c *call, answer func(job string, found ledger.Found) (reply, error)) (reply, error) {
	job, err := c.id()
	if err != nil {
		return reply{}, err
	}
	found, err := s.visibleRecord(c, record.ExecutionID(job))
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return reply{}, wire.Problemf(http.StatusNotFound, wire.CodeNotFound,
			"no job with that id is visible to this token; check the id, and run `countersign sync` on the host that ran it")
	case err != nil:
		return reply{}, err
	case found.Sealed == nil:
		return pendingReply(job, record.ExecutionID(job)), nil
	}
	return answer(job, found)
}

// visibleRecord answers for a record that the caller may not read as it does for one that isn't there.
func (s *server) visibleRecord(c *call, id string) (ledger.Found, error) {
	if len(c.grant.Repos) > 0 {
		within, err := s.ledger.InRepos(c.Context(), c.grant.Org, c.grant.Repos, id)
		if err != nil || !within[id] {
			return ledger.Found{}, cmp.Or(err, ledger.ErrNotFound)
		}
	}
	found, err := s.ledger.Record(c.Context(), c.grant.Org, id)
	if err == nil && !c.mayRead(found.Host) {
		return ledger.Found{}, ledger.ErrNotFound
	}
	return found, err
}

// orgWide guards what belongs to no one repository.
func orgWide(next handler) handler {
	return func(c *call) (reply, error) {
		if len(c.grant.Repos) > 0 {
			return reply{}, c.beyondLimit("the list of hosts, which is the whole org's")
		}
		return next(c)
	}
}

func (c *call) beyondLimit(what string) error {
	return wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
		"this token reads only the records of %s, and not %s; use a read token that covers it", wire.ListRepos(c.grant.Repos), what)
}

// mayRead reports whether the caller may see that host's records.
func (c *call) mayRead(host string) bool {
	return c.grant.Scope != wire.ScopeAttest || host == c.grant.Daemon.ID
}

func (s *server) records(c *call) (reply, error) {
	if query := c.URL.Query(); query.Has("doubting") {
		return s.doubting(c, query.Get("doubting"))
	}
	p, err := c.params("after", "before", "limit", "order", "repo", "commit", "tree", "pr", "host", "refused", "admin")
	if err != nil {
		return reply{}, err
	}
	if !c.mayRead(p["host"]) {
		return reply{}, wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
			"a host's token lists only its own records, with host=%s; for the whole chain set KIWI_TOKEN to a read token", c.grant.Daemon.ID)
	}
	// A host's token must always name its host, so it may name what it seeks as well.
	own := ""
	if c.grant.Scope == wire.ScopeAttest && cmp.Or(p["repo"], p["commit"], p["tree"], p["pr"]) != "" {
		own = p["host"]
		delete(p, "host")
	}
	q, err := chainQuery(p)
	if err != nil {
		return reply{}, err
	}
	q.Host = own
	// An empty page would say that there are no such records.
	if repo := cmp.Or(p["repo"], p["refused"]); repo != "" && !wire.Covers(c.grant.Repos, repo) {
		return reply{}, c.beyondLimit("those of " + strconv.Quote(repo))
	}
	if p["admin"] != "" && len(c.grant.Repos) > 0 {
		return reply{}, c.beyondLimit("the admin links, which are the whole org's")
	}
	q.Repos = c.grant.Repos
	page, err := s.ledger.Page(c.Context(), c.grant.Org, q)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusOK, media: wire.JSON, body: pageBody(page)}, nil
}

func chainQuery(p params) (q ledger.Query, err error) {
	q.Descending = p["order"] == "desc"
	switch {
	case !q.Descending && p["order"] != "" && p["order"] != "asc":
		return q, malformed("order must be asc or desc")
	case q.Descending && p["after"] != "", !q.Descending && p["before"] != "":
		return q, malformed("after goes with the oldest-first order, and before with order=desc; use one of those pairs")
	case q.Descending:
		q.Cursor, err = p.number("before", 0, 1, maxSeq)
	default:
		q.Cursor, err = p.number("after", 0, 0, maxSeq)
	}
	if err != nil {
		return q, err
	}
	q.Limit, err = p.limit()
	if err != nil {
		return q, err
	}
	q.By, err = lookup(p)
	return q, err
}

var filters = []struct {
	name, rule string
	valid      func(string) bool
	by         func(string) ledger.Lookup
}{
	{"repo", "host/owner/name, as records write it", isRepo, ledger.ByRepo},
	{"commit", "a full git object id in lower-case hex", record.IsObjectID, ledger.ByCommit},
	{"tree", "a full git object id in lower-case hex", record.IsObjectID, ledger.ByTree},
	{"pr", "the pull request's whole URL", isURL, ledger.ByPR},
	{"host", "a daemon's id", record.ValidID, ledger.ByHost},
	{"refused", "host/owner/name, as records write it", isRepo, ledger.RefusedIn},
	{"admin", "actions or runners", func(s string) bool { return s == "actions" || s == "runners" }, adminLinks},
}

func adminLinks(which string) ledger.Lookup {
	if which == "runners" {
		return ledger.RunnerLinks()
	}
	return ledger.AdminLinks()
}

func isText(s string) bool { return len(s) <= record.MaxName && utf8.ValidString(s) }
func isRepo(s string) bool { return isText(s) && !strings.Contains(s, "://") }
func isURL(s string) bool  { return isText(s) && strings.Contains(s, "://") }

func lookup(p params) (by ledger.Lookup, err error) {
	chosen := ""
	for _, filter := range filters {
		switch value := p[filter.name]; {
		case value == "":
		case chosen != "":
			return by, malformed("%s and %s can't be combined; give one filter", chosen, filter.name)
		case !filter.valid(value):
			return by, malformed("%s must be %s", filter.name, filter.rule)
		default:
			chosen, by = filter.name, filter.by(value)
		}
	}
	return by, nil
}

// pageBody writes a [wire.Page].
func pageBody(page ledger.Page) []byte {
	var next *int64
	if page.Next != 0 {
		next = &page.Next
	}
	return recordsBody(page.Records, struct {
		Next *int64 `json:"next"`
	}{next})
}

// recordsBody writes an object of "records" and the members of others.
func recordsBody(records []ledger.Sealed, others any) []byte {
	return append(appendRecords([]byte("{"), "records", records), jsonLine(others)[1:]...)
}

// appendRecords writes a member and its comma. It copies the stored bytes, which an encoder would scan and might respell.
func appendRecords(body []byte, member string, records []ledger.Sealed) []byte {
	body = append(body, `"`+member+`":[`...)
	for i, sealed := range records {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, sealed.Body...)
	}
	return append(body, "],"...)
}
