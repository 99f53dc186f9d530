package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/wire"
)

func (s *server) checkpoint(c *call) (reply, error) {
	checkpoint, err := s.ledger.Checkpoint(c.Context(), c.grant.Org)
	if err != nil {
		return reply{}, proofProblem(err)
	}
	key, err := s.ledger.VerifierKey(c.Context(), checkpoint)
	return reply{status: http.StatusOK, media: wire.Note, body: checkpoint.Note}.with(wire.VerifierKeyHeader, key), err
}

func (s *server) bundle(c *call) (reply, error) {
	// Unlike other routes it ignores parameters that it doesn't know, as it always has.
	trust, err := params{"trust": c.URL.Query().Get("trust")}.flag("trust", false)
	if err != nil {
		return reply{}, err
	}
	return s.withJob(c, func(job string, found ledger.Found) (reply, error) {
		if err := s.tenants.LinkHost(c.Context(), c.grant.Org, found.Host); err != nil {
			return reply{}, err
		}
		b, err := s.ledger.Bundle(c.Context(), c.grant.Org, job, *found.Sealed, trust)
		if err != nil {
			return reply{}, proofProblem(err)
		}
		return jsonReply(http.StatusOK, b).with(wire.RecordHashHeader, found.Sealed.Hash), nil
	})
}

// proving serves a proof between the two numbers with those names.
func proving(first, second string, prove func(ctx context.Context, org string, a, b int64) ([]proof.Hash, error)) handler {
	return func(c *call) (reply, error) {
		p, err := c.params(first, second)
		if err != nil {
			return reply{}, err
		}
		var numbers [2]int64
		for i, name := range []string{first, second} {
			if p[name] == "" {
				return reply{}, malformed("%s is missing; this route takes %s and %s", name, first, second)
			}
			numbers[i], err = p.number(name, 0, 0, maxSeq)
			if err != nil {
				return reply{}, err
			}
		}
		hashes, err := prove(c.Context(), c.grant.Org, numbers[0], numbers[1])
		return jsonReply(http.StatusOK, wire.Proof{Hashes: hashes}), proofProblem(err)
	}
}

func proofProblem(err error) error {
	switch {
	case errors.Is(err, ledger.ErrRange):
		return wire.Problemf(http.StatusBadRequest, wire.CodeOutOfRange, "%v; take the size from the checkpoint", err)
	case errors.Is(err, ledger.ErrUnsigned):
		return wire.Problemf(http.StatusConflict, wire.CodeUnsigned, "%v; its operator must set one", err)
	}
	return err
}
