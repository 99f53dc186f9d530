package api

import (
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// doubting lists what a job's bundle would say against its host, for a record that has no bundle, such as a verdict.
func (s *server) doubting(c *call, id string) (reply, error) {
	if _, err := c.params("doubting", "order"); err != nil || !record.ValidID(id) {
		return reply{}, malformed("doubting must be a record's id, and goes with no other filter")
	}
	found, err := s.visibleRecord(c, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && (found.Sealed == nil || found.Host == "") {
		return reply{}, malformed("doubting must name a host's sealed record that is visible to this token")
	}
	if err != nil {
		return reply{}, err
	}
	links, err := s.ledger.Doubting(c.Context(), c.grant.Org, *found.Sealed)
	if err != nil {
		return reply{}, proofProblem(err)
	}
	return reply{status: http.StatusOK, media: wire.JSON, body: pageBody(ledger.Page{Records: links})}, nil
}
