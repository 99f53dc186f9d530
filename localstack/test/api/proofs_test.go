package api

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

func TestCheckpointsProofsAndBundles(t *testing.T) {
	s := start(t)
	acme, globex := s.org("acme"), s.org("globex")
	h, other, keys := acme.host(), acme.host(), acme.keys()
	checkpoint := func(c client) proof.Checkpoint {
		return must(proof.Open(c.get("/api/v1/checkpoint").is(200).body, keys, "acme"))
	}
	path := func(format string, a, b int64) []proof.Hash {
		return decoded[wire.Proof](h.get(fmt.Sprintf(format, a, b)).is(200)).Hashes
	}
	old := checkpoint(acme)
	for n := range 5 {
		seq := old.Size + 1
		hash := h.attest(h.sign(fmt.Sprint("job", n+1))).is(201).header.Get(wire.RecordHashHeader)
		now := checkpoint(h.client)
		if err := now.Extends(old, path("/api/v1/consistency?from=%d&to=%d", old.Size, now.Size)); err != nil {
			t.Error(err)
		}
		if err := now.Includes(seq, hash, path("/api/v1/inclusion?seq=%d&size=%d", seq, now.Size)); err != nil {
			t.Error(err)
		}
		old = now
	}

	bundle := acme.get("/api/v1/jobs/job3/bundle").is(200).body
	p, err := verify.Bundle(bundle, verify.Options{Keys: keys, Org: "acme"})
	if err != nil || p.Record.JobID != "job3" || bytes.Contains(bundle, []byte("job2")) {
		t.Errorf("%v in %s", err, bundle)
	}
	missing := acme.get("/api/v1/jobs/none/bundle").is(404).body
	for _, c := range []client{globex, other.client} {
		if got := c.get("/api/v1/jobs/job3/bundle").body; !bytes.Equal(got, missing) {
			t.Errorf("somebody else's job gave %s", got)
		}
	}
	globex.get("/api/v1/inclusion?seq=1&size=2").refused(400, wire.CodeOutOfRange, "holds 1 records")
	acme.get("/api/v1/consistency?from=1").refused(400, wire.CodeMalformed, "to is missing")
	unsigned := start(t, func(c *server.Config) { c.Ring = signer.Ring{} })
	unsigned.org("acme").get("/api/v1/checkpoint").refused(409, wire.CodeUnsigned, "no signing key")
}
