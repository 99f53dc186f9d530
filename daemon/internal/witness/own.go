package witness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

const (
	firstPage = 25
	// lookPast is how many records that were compared before are passed over. A listing is in order
	// of acceptance, so a record that waited for its seal lies behind some that were sealed sooner.
	lookPast = 100
)

// A Mark says how much of the chain was searched for records under this host's id that it didn't sign.
type Mark struct {
	Seq int64     `json:"seq"`
	At  time.Time `json:"at,omitzero"`
	// OtherKey is one that the control plane holds for this host, and that has had its alarm.
	OtherKey string `json:"other_key,omitzero"`
}

// A listed is a record under this host's id, as the control plane lists it.
type listed struct {
	record.Record
	execHash string
}

// markHeld starts the search at the held checkpoint, since the host may have pruned what lies under that.
func (s *checker) markHeld() {
	if s.Searched == nil && s.Held != nil {
		s.Searched = &Mark{Seq: s.Held.Size}
	}
}

// search holds each record that is new under this host's id, and the key on record, to what the host knows.
func (s *checker) search(ctx context.Context) error {
	s.markHeld()
	if s.Searched.Seq == s.Held.Size {
		return nil
	}
	mark := Mark{Seq: s.Held.Size, At: s.remote.Skew().Earlier(time.Now()).UTC(), OtherKey: s.Searched.OtherKey}
	foreign, err := s.foreignRecords(ctx)
	if err != nil {
		return err
	}
	key, err := s.foreignKey(ctx)
	if err != nil {
		return err
	}
	f := &finding{kind: ForeignKey, offer: s.heldOffer(), firstSeq: s.Searched.Seq + 1}
	if len(foreign) > 0 {
		f.kind, f.firstSeq = ForeignRecord, foreign[0].Seq
		f.detail = fmt.Sprintf("the chain holds %s at seq %d under this host's id, and this host didn't sign it",
			foreign[0].RecordID, foreign[0].Seq)
	}
	if len(foreign) > 1 {
		f.detail += fmt.Sprintf("; there are %d such records", len(foreign))
	}
	for _, r := range foreign {
		f.acks = append(f.acks, outbox.Ack{RecordID: r.RecordID, JobID: r.JobID, DaemonID: s.remote.Host.ID, ExecHash: r.execHash, Seq: r.Seq})
	}
	if key != "" && key != mark.OtherKey {
		if f.detail != "" {
			f.detail += "; also "
		}
		f.detail += fmt.Sprintf("this host's key was replaced with %.60q, and not by this host", key)
		mark.OtherKey = key
	}
	s.Searched = &mark // with the alarm, so that accepting it passes over no more than it names
	if f.detail != "" {
		return f
	}
	return s.save()
}

// foreignRecords returns the records between the mark and the held checkpoint that the host didn't sign, by seq.
func (s *checker) foreignRecords(ctx context.Context) (foreign []listed, err error) {
	mark, anchors := s.Searched, signedAnchors(s.home, s.remote.Host.OrgID)
	unseen, passed := s.Held.Size-mark.Seq, 0
	for stored, err := range s.remote.API.List(ctx, client.Filter{Host: s.remote.Host.ID, Limit: firstPage, Grow: true}) {
		if err != nil {
			return nil, s.refusal(err, "to list this host's records", s.heldOffer())
		}
		var r listed
		doc, err := canon.Parse(stored)
		if err != nil || json.Unmarshal(stored, &r.Record) != nil {
			return nil, client.WrongAnswerf("the control plane lists something that is not a record")
		}
		if !record.Is(r.Execution.DaemonID, s.remote.Host.ID) || r.Seq > s.Held.Size {
			continue
		}
		if r.Seq <= mark.Seq {
			passed++
			sealed, err := time.Parse(time.RFC3339, r.SealedAt)
			if passed == lookPast || err == nil && mark.At.Sub(sealed) > Grace {
				break
			}
			continue
		}
		r.execHash = record.ExecHash(doc)
		own, err := s.keeps(r, anchors)
		if err != nil {
			return nil, err
		}
		if !own {
			foreign = append(foreign, r)
		}
		unseen--
		if unseen == 0 {
			break
		}
	}
	slices.SortFunc(foreign, func(a, b listed) int { return int(a.Seq - b.Seq) })
	return s.withoutUnkept(foreign)
}

// keeps reports whether the host has its own copy of a record, or for an anchor its note of one.
func (s *checker) keeps(r listed, anchors anchorNotes) (bool, error) {
	if r.JobID == "" {
		if noted, err := anchors.has(r.execHash); noted || err != nil {
			return noted, err
		}
	}
	return slices.ContainsFunc(s.box.Copies(r.Record), func(a *record.Attestation) bool { return record.ExecHash(a.Doc) == r.execHash }), nil
}

// withoutUnkept leaves out the host's own records of which it has no copy: those that only their
// acknowledgement names, and jobs that it ran and sent from memory because the disk wouldn't take them.
func (s *checker) withoutUnkept(suspects []listed) ([]listed, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	lists, err := s.box.Unproven(s.remote.Host.OrgID)
	if err != nil {
		return nil, err
	}
	acknowledged := map[string]bool{}
	for _, list := range lists {
		for _, ack := range list.Acks {
			acknowledged[ack.ExecHash] = true
		}
	}
	suspects = slices.DeleteFunc(suspects, func(r listed) bool { return acknowledged[r.execHash] })

	sought, ranHere := map[string]bool{}, map[string]bool{}
	for _, r := range suspects {
		otherAccount := slices.ContainsFunc(s.box.Copies(r.Record), func(a *record.Attestation) bool {
			return !attest.Supersedes(r.Record, a.Record)
		})
		if r.JobID != "" && !otherAccount && slices.Contains(s.remote.Host.PublicKeys(), r.Execution.DaemonPubkey.String()) {
			sought[r.JobID] = true
		}
	}
	if len(sought) == 0 {
		return suspects, nil
	}
	_, err = audit.Last(s.home.Audit(), "job.start", func(e audit.Entry) bool {
		var job struct {
			ID string `json:"job_id"`
		}
		if e.Action == "job.start" && json.Unmarshal(e.Detail, &job) == nil && sought[job.ID] {
			ranHere[job.ID] = true
		}
		return len(ranHere) == len(sought)
	})
	return slices.DeleteFunc(suspects, func(r listed) bool { return ranHere[r.JobID] }), err
}

// foreignKey returns the key that the control plane holds for this host if that isn't the host's, or else "".
func (s *checker) foreignKey(ctx context.Context) (string, error) {
	who, err := s.remote.API.Whoami(ctx)
	if err != nil || who.PublicKey == "" || s.home.Replacing() {
		return "", err
	}
	e, err := s.home.Enrolment() // read last, since a replacement may just have ended
	if err != nil || e.ID != who.DaemonID || slices.Contains(e.PublicKeys(), who.PublicKey) {
		return "", err
	}
	return who.PublicKey, nil
}
