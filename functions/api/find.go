package api

import (
	"net/http"
	"strconv"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (s *server) find(c *call) (reply, error) {
	var req wire.Find
	if err := c.decodeUpTo(maxFind, &req); err != nil {
		return reply{}, err
	}
	if len(req.Keys) == 0 || len(req.Keys) > wire.MaxKeys {
		return reply{}, malformed("keys must list 1 to %d keys, and has %d; ask for more in another request", wire.MaxKeys, len(req.Keys))
	}
	for i, key := range req.Keys {
		if !key.Valid() {
			return reply{}, malformed("keys[%d] must be commit:ID, tree:ID, patch:DIGEST or file:HASH, whole and in lower-case hex", i)
		}
	}
	search := ledger.Search{Keys: req.Keys, Repos: c.grant.Repos}
	if c.grant.Scope == wire.ScopeAttest {
		search.Host = c.grant.Daemon.ID
	}
	found, err := s.ledger.Find(c.Context(), c.grant.Org, search)
	if err != nil {
		return reply{}, err
	}
	return reply{status: http.StatusOK, media: wire.JSON, body: recordsBody(found.Records, struct {
		Rest     []wire.Key `json:"rest"`
		Cut      []wire.Key `json:"cut"`
		Unsealed []wire.Key `json:"unsealed"`
	}{found.Rest, found.Cut, found.Unsealed})}, nil
}

func (s *server) repoNames(c *call) (reply, error) {
	p, err := c.params("repo")
	if err != nil {
		return reply{}, err
	}
	repo := p["repo"]
	if repo == "" || !isRepo(repo) {
		return reply{}, malformed("repo must be host/owner/name, as records write it")
	}
	if !wire.Covers(c.grant.Repos, repo) {
		return reply{}, c.beyondLimit("those of " + strconv.Quote(repo))
	}
	var id int64
	if c.grant.RepoID != 0 && record.SameName(repo, c.grant.Repos[0]) {
		id = c.grant.RepoID
	}
	names, err := s.ledger.Names(c.Context(), c.grant.Org, repo, id)
	return jsonReply(http.StatusOK, names), err
}
