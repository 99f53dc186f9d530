package witness

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (s *site) signer() attest.Signer {
	e := must(s.home.Enrolment())
	return attest.Signer{OrgID: e.OrgID, Identity: e.Identity(), Key: must(s.home.Key())}
}

// sealUnkept seals a job under the host's key, of which the host has no copy.
func (s *site) sealUnkept(job, task string) {
	signed := must(s.signer().Sign(record.Record{JobID: job, Intent: record.Intent{Task: record.Known(task)}}))
	s.seal(must(record.ParseAttestation(signed.Bytes)).Doc)
}

// sealUnanswered seals a spooled job, and the host never hears of it.
func (s *site) sealUnanswered(job string) {
	signed := must(outbox.Open(s.home).Put(s.signer(), record.Record{JobID: job}, ""))
	s.seal(must(record.ParseAttestation(signed.Bytes)).Doc)
}

func (s *site) logStart(job string) {
	must(audit.Open(s.home.Audit()).Append(audit.Event{Action: "job.start", Outcome: audit.OK, Detail: map[string]string{"job_id": job}}))
}

func (s *site) anchor() {
	must(Anchor(s.t.Context(), s.home, must(outbox.Connect(must(s.home.Enrolment())))))
}

func (s *site) setMark(mark *Mark) {
	seen := must(Read(s.home, "acme"))
	seen.Searched = mark
	must(0, os.WriteFile(stateFile(s.home, "acme"), must(json.Marshal(seen)), 0o600))
}

// downgrade leaves the state as a release without the search would have.
func (s *site) downgrade() {
	s.setMark(nil)
	must(0, os.RemoveAll(string(signedAnchors(s.home, "acme"))))
}

// failSearch has one check prove what was acknowledged, and get no further.
func (s *site) failSearch() {
	s.refusals["whoami"] = wire.Problem{Status: 403, Code: wire.CodeExpired}
	s.expect(unchecked)
	delete(s.refusals, "whoami")
}

func TestWhoseRecordItIs(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(s *site)
		want Kind
	}{
		"its own":       {func(s *site) { s.send("j") }, ""},
		"a lost answer": {func(s *site) { s.sealUnanswered("j") }, ""},
		"set aside after a lost answer": {func(s *site) {
			s.sealUnanswered("j")
			must(outbox.Open(s.home).SetAside([]string{"j"}))
		}, ""},
		"sent from memory": {func(s *site) {
			s.logStart("j")
			s.sealUnkept("j", "its own")
		}, ""},
		"pruned": {func(s *site) {
			s.send("j")
			s.expect("")
			must(0, os.RemoveAll(s.home.Job("j")))
			s.send("k")
		}, ""},
		"pruned by an older release, which left an anchor unproven": {func(s *site) {
			s.send("j")
			s.expect("")
			must(0, os.RemoveAll(s.home.Job("j")))
			s.logStart("k")
			s.anchor()
			s.downgrade()
			s.failSearch()
		}, ""},
		"an anchor that was proven before it was compared": {func(s *site) {
			s.logStart("j")
			s.anchor()
			s.failSearch()
		}, ""},

		"a thief's": {func(s *site) { s.sealUnkept("j", "theirs") }, ForeignRecord},
		"a thief's, just after an upgrade": {func(s *site) {
			s.downgrade()
			s.sealUnkept("j", "theirs")
		}, ForeignRecord},
		"a thief's, under the id of one of its own": {func(s *site) {
			s.logStart("j")
			must(outbox.Open(s.home).Put(s.signer(), record.Record{JobID: "j"}, ""))
			s.sealUnkept("j", "theirs")
		}, ForeignRecord},
		"a thief's, behind many of its own": {func(s *site) {
			s.sealUnkept("j", "theirs")
			for i := range lookPast + 1 {
				s.sealUnanswered(fmt.Sprint("own", i))
			}
		}, ForeignRecord},
		"a thief's, listed behind one that was sealed sooner": {func(s *site) {
			s.send("own")
			s.expect("")
			sealed, _ := s.records[2].Text("sealed_at")
			s.setMark(&Mark{Seq: 3, At: must(time.Parse(time.RFC3339, sealed)).Add(Grace / 2)})
			s.sealUnkept("j", "theirs")
			s.oldestFirst = true
		}, ForeignRecord},
		"a thief's anchor": {func(s *site) {
			e := must(s.home.Enrolment())
			head := record.Host{AuditSeq: record.Known[int64](7), AuditHead: record.Known(fmt.Sprintf("sha256:%064d", 0))}
			s.seal(must(record.ParseAttestation(must(record.AttestAnchor(e.OrgID, e.Identity(), head, must(s.home.Key()))))).Doc)
		}, ForeignRecord},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			c.do(s)
			s.expect(c.want)
		})
	}
}
