package verify

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// A Doubt is a revocation, and the records of the file that it puts in doubt.
type Doubt struct {
	Seq    int64  `json:"seq"`
	Action string `json:"action"`
	// Subject is the id of the host or the invite.
	Subject string            `json:"subject"`
	By      record.Actor      `json:"by"`
	At      record.Text       `json:"at"`
	Extent  record.Revocation `json:"revocation"`
	Records int64             `json:"records"`
	// Seqs are those of the records, as ranges with both ends included.
	Seqs [][2]int64 `json:"seqs"`
}

func newDoubt(subject string, link *record.Admin) *Doubt {
	extent := link.Revocation.Or(record.Revocation{})
	return &Doubt{Seq: link.Seq, Action: link.Action, Subject: subject, By: link.By, At: link.At, Extent: extent}
}

// String names the revocation.
func (d *Doubt) String() string {
	noun := "host"
	if d.Action == record.InviteRevoked {
		noun = "invite"
	}
	return fmt.Sprintf("%s %.160q was revoked at seq %d", noun, d.Subject, d.Seq)
}

func (d *Doubt) add(seq int64) {
	d.Records++
	if last := len(d.Seqs) - 1; last >= 0 && d.Seqs[last][1] == seq-1 {
		d.Seqs[last][1] = seq
		return
	}
	d.Seqs = append(d.Seqs, [2]int64{seq, seq})
}

// link returns as much of the revocation's link as [record.Doubting] reads.
func (d *Doubt) link(into *record.Admin) *record.Admin {
	if d == nil {
		return nil
	}
	into.Seq, into.Revocation = d.Seq, record.Known(d.Extent)
	return into
}

// revocations are the newest of each host, by its number, and of each invite.
type revocations struct {
	hosts   map[uint32]*Doubt
	invites map[fingerprint]*Doubt
	// doubting are those that have put a record in doubt.
	doubting         []*Doubt
	ofHost, ofInvite record.Admin
}

func (r *revocations) addHost(number uint32, id string, link *record.Admin) {
	if r.hosts == nil {
		r.hosts = map[uint32]*Doubt{}
	}
	r.hosts[number] = newDoubt(id, link)
}

func (r *revocations) addInvite(name fingerprint, id string, link *record.Admin) {
	if r.invites == nil {
		r.invites = map[fingerprint]*Doubt{}
	}
	r.invites[name] = newDoubt(id, link)
}

func (r *revocations) isEmpty() bool { return len(r.hosts)+len(r.invites) == 0 }

// judge reports whether a host's record is in doubt, and if so lists it under the revocation.
func (r *revocations) judge(seq int64, host uint32, invite fingerprint) bool {
	var d *Doubt
	switch record.Doubting(seq, r.hosts[host].link(&r.ofHost), r.invites[invite].link(&r.ofInvite)) {
	case nil:
		return false
	case &r.ofHost:
		d = r.hosts[host]
	default:
		d = r.invites[invite]
	}
	if d.Records == 0 {
		r.doubting = append(r.doubting, d)
	}
	d.add(seq)
	return true
}

func (r *revocations) doubts() []*Doubt {
	slices.SortFunc(r.doubting, bySeq)
	return r.doubting
}

// reachingOut returns the revocations that may doubt more than a file from firstSeq shows: a host's that
// reaches back before it, and an invite's, since the enrolments that name its hosts may lie there.
func (r *revocations) reachingOut(firstSeq int64) (list []*Doubt) {
	for _, d := range r.hosts {
		if d.link(&r.ofHost).Doubts(firstSeq - 1) {
			list = append(list, d)
		}
	}
	for _, d := range r.invites {
		if !d.Extent.Retired.Or(false) {
			list = append(list, d)
		}
	}
	slices.SortFunc(list, bySeq)
	return list
}

func bySeq(a, b *Doubt) int { return cmp.Compare(a.Seq, b.Seq) }
