package api

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (h host) anchor(seq int64, line string) []byte {
	id := record.Identity{DaemonID: record.Known(h.daemon.ID), FleetID: record.Known(h.daemon.FleetID), Mode: record.Known(h.daemon.Mode)}
	head := record.Host{AuditSeq: record.Known(seq), AuditHead: record.Known(canon.Digest([]byte(line)))}
	return must(record.AttestAnchor(h.daemon.OrgID, id, head, h.key))
}

func TestAnchorsAreAnsweredAsAnchors(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h := admin.host()
	sealed := h.attest(h.anchor(7, "a")).is(http.StatusCreated).body
	if again := h.attest(h.anchor(7, "a")).is(http.StatusOK).body; !bytes.Equal(again, sealed) || bytes.Contains(sealed, []byte("job_id")) {
		t.Errorf("sealed as %s, then as %s", sealed, again)
	}
	h.attest(h.anchor(7, "b")).refused(http.StatusConflict, wire.CodeConflict, "different anchor at audit seq 7")
	admin.host().attest(h.anchor(8, "a")).refused(http.StatusForbidden, wire.CodeIdentityMismatch, "daemon_id")
	if got := h.attestMany(h.anchor(7, "a"))[0]; got.JobID != "" || got.RecordID != record.AnchorID(h.daemon.ID, 7) || got.Seq != 4 {
		t.Errorf("in a batch: %+v", got)
	}

	s.aws.FailKMS(true)
	want := wire.Result{Status: http.StatusAccepted, RecordID: record.AnchorID(h.daemon.ID, 9)}
	if got := decoded[wire.Result](h.attest(h.anchor(9, "c")).is(http.StatusAccepted)); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	s.aws.FailKMS(false)
	eventually(t, "the second anchor", func() bool {
		_, listed := h.walk("host="+h.daemon.ID, "after")
		return len(listed) == 2
	})
	admin.chain()
}
