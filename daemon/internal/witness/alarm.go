package witness

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
)

const (
	actionAlarm      = "witness.alarm"
	actionAccept     = "witness.accept"
	actionPin        = "witness.key"
	actionUnprovable = "witness.unprovable"
)

// A Kind is what a check found.
type Kind string

// The kinds.
const (
	Rollback  Kind = "rollback"
	Fork      Kind = "fork"
	Missing   Kind = "missing-record"
	NoProof   Kind = "no-proof"
	Unsigned  Kind = "unsigned"
	Forgotten Kind = "enrolment-lost"
	// These two are the doing of somebody else who has the host's key, and not of the control plane.
	ForeignRecord Kind = "foreign-record"
	ForeignKey    Kind = "foreign-key"
)

// OfHost reports whether it is the host's identity that is in question, and not the chain.
func (k Kind) OfHost() bool { return k == ForeignRecord || k == ForeignKey }

// An Alarm is a failed check. It stands until [Accept].
type Alarm struct {
	Kind   Kind      `json:"kind"`
	Detail string    `json:"detail"`
	At     time.Time `json:"at"`
	// Evidence is a folder.
	Evidence string `json:"evidence"`
	Logged   bool   `json:"logged,omitzero"`
	// HostID and FirstSeq, for a kind that is [Kind.OfHost], say whose records may be somebody else's, and from where.
	HostID   string `json:"daemon_id,omitzero"`
	FirstSeq int64  `json:"first_seq,omitzero"`
}

func (a *Alarm) Error() string {
	if a.Kind.OfHost() {
		return fmt.Sprintf("SOMEBODY ELSE has signed as this host (%s, %s): %s\n"+
			"Its key was stolen, its KOLO_HOME was copied, or it was restored from a backup\nThe evidence is in %s",
			a.Kind, a.At.Format(time.RFC3339), a.Detail, a.Evidence)
	}
	return fmt.Sprintf("the control plane FAILED this host's check (%s, %s): %s\nThe evidence is in %s",
		a.Kind, a.At.Format(time.RFC3339), a.Detail, a.Evidence)
}

// Failed reports whether err says that a check failed, and not just that it couldn't be made.
func Failed(err error) bool {
	_, alarmed := errors.AsType[*Alarm](err)
	return alarmed || errors.Is(err, ErrAnchorConflict)
}

// A finding is an alarm that is not raised yet.
type finding struct {
	kind   Kind
	detail string
	// offer is what the server showed, if anything.
	offer    offer
	acks     []outbox.Ack
	firstSeq int64
}

func (f *finding) Error() string { return f.detail }

// raise turns a finding into the standing alarm, and returns any other error as it is.
func (s *checker) raise(err error) error {
	f, found := errors.AsType[*finding](err)
	if !found {
		return err
	}
	now := time.Now().UTC()
	dir := filepath.Join(s.home.Witness(s.remote.Host.OrgID), "evidence", now.Format("20060102-150405.000000"))
	s.Alarm = &Alarm{Kind: f.kind, Detail: f.detail, At: now, Evidence: dir}
	if f.kind.OfHost() {
		s.Alarm.HostID, s.Alarm.FirstSeq = s.remote.Host.ID, f.firstSeq
	}
	account, err := json.Marshal(struct {
		Alarm   *Alarm       `json:"alarm"`
		Records []outbox.Ack `json:"records"`
	}{s.Alarm, f.acks})
	err = errors.Join(err, s.keep(f.offer, "offered"), durable.WriteFile(filepath.Join(dir, "alarm.json"), account))
	if s.Held != nil {
		err = errors.Join(err, s.keep(offer{note: []byte(s.Note), keys: s.remote.Host.Keys}, "held"))
	}
	err = errors.Join(err, s.save())
	return errors.Join(s.standing(), err)
}

// keep adds a checkpoint, and the keys that it was opened with, to the alarm's evidence.
func (s *checker) keep(o offer, name string) error {
	if o.note == nil {
		return nil
	}
	keys, err := json.Marshal(o.keys)
	path := filepath.Join(s.Alarm.Evidence, name)
	return errors.Join(err, durable.WriteFile(path+".checkpoint", o.note), durable.WriteFile(path+".keys.json", keys))
}

// standing returns the alarm, and logs it once.
func (s *checker) standing() error {
	if s.Alarm.Logged {
		return s.Alarm
	}
	detail := map[string]any{"kind": s.Alarm.Kind, "detail": s.Alarm.Detail, "evidence": s.Alarm.Evidence, "held": s.Held}
	if err := s.log(actionAlarm, audit.Failed, detail); err != nil {
		return errors.Join(s.Alarm, err)
	}
	s.Alarm.Logged = true
	return errors.Join(s.Alarm, s.save())
}
