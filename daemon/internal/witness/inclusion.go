package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// Grace is how long an acknowledged record may wait for its seal.
const Grace = time.Hour

var errClocksDiffer = errors.New("a record is not sealed yet, and while the clocks differ this host can't tell whether that is overdue")

type status int

const (
	unasked    status = iota
	located           // the server names its place
	proven            // it is under the held checkpoint
	waiting           // it may yet be sealed
	lacking           // the chain should hold it, and doesn't
	unprovable        // an earlier identity's, with no place to ask about
)

// A claim is an acknowledgement as it is being looked into.
type claim struct {
	outbox.Ack
	status status
	seq    int64
	hash   string
	why    string
}

func (c *claim) lacks(why string) { c.status, c.why = lacking, why }

// overdue holds only if both clocks say so, so that a wrong one raises no alarm.
func (s *checker) overdue(c *claim) bool {
	return s.remote.Skew().Earlier(time.Now()).Sub(c.Since) > Grace
}

func claimsOf(acks []outbox.Ack) []*claim {
	claims := make([]*claim, len(acks))
	for i, ack := range acks {
		claims[i] = &claim{Ack: ack}
	}
	return claims
}

func (s *checker) check(ctx context.Context) error {
	// Acknowledgements are read first, so that the checkpoint must cover each that was sealed.
	lists, unread := s.box.Unproven(s.remote.Host.OrgID)
	if err := s.follow(ctx); err != nil || s.Held == nil {
		return errors.Join(err, unread)
	}
	byList := make([][]*claim, len(lists))
	for i, list := range lists {
		byList[i] = claimsOf(list.Acks)
	}
	claims := slices.Concat(byList...)
	stopped := s.prove(ctx, claims)
	if s.Alarm != nil {
		return stopped
	}
	if f := s.missing(claims); f != nil {
		return s.raise(f)
	}
	if _, found := errors.AsType[*finding](stopped); found {
		return s.raise(stopped)
	}
	if err := s.giveUp(claims); err != nil {
		return err
	}
	if stopped == nil {
		stopped = s.raise(s.search(ctx))
	}
	now := s.remote.Now()
	for i, list := range lists { // what was proven counts even if the server then went down
		var left []outbox.Ack
		for _, c := range byList[i] {
			// An older release kept no note of an anchor, so until the search has seen one, only this list shows whose it is.
			if c.status == proven && (c.JobID != "" || s.Searched != nil && c.seq <= s.Searched.Seq) {
				s.report.Proven++
			} else if c.status != unprovable {
				if c.Since.After(now) { // a clock was ahead, which would put off the alarm for as long
					c.Since = now
				}
				left = append(left, c.Ack)
			}
		}
		s.report.Waiting += len(left)
		stopped = errors.Join(stopped, list.Replace(left))
	}
	// A control plane could otherwise excuse any delay by giving the wrong time.
	if s.remote.Skew() != 0 && slices.ContainsFunc(claims, func(c *claim) bool { return c.status == waiting }) {
		stopped = errors.Join(stopped, errClocksDiffer)
	}
	return errors.Join(stopped, unread)
}

func (s *checker) missing(claims []*claim) *finding {
	f := &finding{kind: Missing, offer: s.heldOffer()}
	for _, c := range claims {
		if c.status != lacking {
			continue
		}
		f.acks = append(f.acks, c.Ack)
		if len(f.acks) == 1 {
			f.detail = fmt.Sprintf("it acknowledged %s at %s, and %s", c.RecordID, c.Since.Format(time.RFC3339), c.why)
		}
	}
	switch n := len(f.acks); n {
	case 0:
		return nil
	case 1:
	default:
		f.detail += fmt.Sprintf("; %d records are missing in all", n)
	}
	return f
}

func (s *checker) heldOffer() offer { return offer{note: []byte(s.Note), keys: s.remote.Host.Keys} }

// giveUp gives up on what this host can never prove, and keeps those jobs.
func (s *checker) giveUp(claims []*claim) error {
	for _, c := range claims {
		if c.status == unprovable && c.IsKept() {
			if err := s.box.KeepForGood(c.Name()); err != nil {
				return err
			}
			s.report.Unprovable = append(s.report.Unprovable, c.Name())
		}
	}
	if s.report.Unprovable == nil {
		return nil
	}
	return s.log(actionUnprovable, audit.Warn, map[string]any{"jobs": s.report.Unprovable})
}

// prove settles each claim's status, unless an error stops it. It finishes a few
// at a time, so that a check that is cut short has still proven some.
func (s *checker) prove(ctx context.Context, claims []*claim) error {
	for some := range slices.Chunk(claims, 48) {
		stopped := each(ctx, some, s.locate)
		if slices.ContainsFunc(some, func(c *claim) bool { return c.status == located && c.seq > s.Held.Size }) {
			if err := s.follow(ctx); err != nil { // it may have been sealed since the checkpoint
				return err
			}
		}
		if err := cmp.Or(stopped, each(ctx, some, s.include)); err != nil {
			return err
		}
	}
	return nil
}

func each(ctx context.Context, claims []*claim, work func(context.Context, *claim) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, c := range claims {
		if ctx.Err() == nil {
			group.Go(func() error { return work(ctx, c) })
		}
	}
	if err := context.Cause(ctx); err != nil {
		_ = group.Wait()
		return err
	}
	return group.Wait()
}

func (s *checker) locate(ctx context.Context, c *claim) error {
	if c.DaemonID != s.remote.Host.ID { // a host's token reads only its own records
		c.status, c.seq, c.hash = located, c.Seq, c.RecordHash
		if c.Seq == 0 {
			c.status = unprovable
		}
		return nil
	}
	stored, err := s.served(ctx, c)
	switch {
	case errors.Is(err, client.ErrUnsealed) && c.Seq > 0 && c.JobID != "": // a listing that lacks an anchor denies nothing
		c.lacks("now says that it is not sealed")
	case errors.Is(err, client.ErrUnsealed) && s.overdue(c):
		c.lacks("has not sealed it within an hour")
	case errors.Is(err, client.ErrUnsealed):
		c.status = waiting
	case client.HasCode(err, wire.CodeNotFound):
		c.lacks("now has no such record")
	case err != nil:
		return s.refusal(err, "the record "+c.RecordID, s.heldOffer())
	default:
		doc, err := canon.Parse(stored)
		if err != nil || record.ExecHash(doc) != c.ExecHash {
			c.lacks("serves a record that is not the one that this host signed")
			break
		}
		c.status, c.hash = located, record.Hash(doc)
		c.seq, _ = strconv.ParseInt(string(doc.Get("seq")), 10, 64)
		if c.seq < 1 || c.Seq > 0 && (c.seq != c.Seq || c.hash != c.RecordHash) {
			c.lacks("no longer has it at the place that it gave")
		}
	}
	return nil
}

func (s *checker) served(ctx context.Context, c *claim) ([]byte, error) {
	if c.JobID != "" {
		return s.remote.API.Record(ctx, c.JobID)
	}
	// An anchor or a verdict has no address. It is among the host's newest records, so it is sought further
	// only if it is overdue or was acknowledged as sealed.
	mayBeUnsealed := c.Seq == 0 && !s.overdue(c)
	for stored, err := range s.remote.API.List(ctx, client.Filter{Host: c.DaemonID, Limit: 25}) {
		if err != nil {
			return nil, err
		}
		doc, _ := canon.Parse(stored)
		id, _ := doc.Text("record_id")
		if id == c.RecordID {
			return stored, nil
		}
		if ver, _ := doc.Text("ver"); ver == record.VerAnchor && auditSeq(id) < auditSeq(c.RecordID) && mayBeUnsealed {
			break
		}
	}
	return nil, client.ErrUnsealed
}

func auditSeq(anchorID string) int64 {
	seq, _ := strconv.ParseInt(anchorID[strings.LastIndexByte(anchorID, '_')+1:], 10, 64)
	return seq
}

func (s *checker) include(ctx context.Context, c *claim) error {
	if c.status != located {
		return nil
	}
	if c.seq > s.Held.Size {
		c.lacks(fmt.Sprintf("puts it at seq %d of a chain of %d records", c.seq, s.Held.Size))
		return nil
	}
	path, err := s.remote.API.Inclusion(ctx, c.seq, s.Held.Size)
	if err != nil {
		return s.refusal(err, "to prove that its chain holds "+c.RecordID, s.heldOffer())
	}
	c.status = proven
	if s.Held.Includes(c.seq, c.hash, path) != nil {
		c.lacks(fmt.Sprintf("its chain does not hold it at seq %d", c.seq))
	}
	return nil
}
