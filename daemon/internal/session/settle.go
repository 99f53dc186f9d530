package session

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

const (
	// MaxTries is how often [Settle] tries for a record that can't be made, before its turn counts as missed.
	MaxTries = 3
	// idleLimit ends a session whose agent may live on, as an editor does.
	idleLimit = 24 * time.Hour
	// pastLimit is how long a session can rest and still go on counting its turns.
	pastLimit = 90 * 24 * time.Hour
)

// ErrUnfit is for a record that will never be taken. After any other error of keep's, a turn waits for as long as it takes.
var ErrUnfit = errors.New("its record can't be made")

var errUnhooked = errors.New("only the hook before each tool was called; run `countersign hook install` for this agent")

// A Setting is where and when a turn took place.
type Setting struct {
	Top          string
	Began, Ended time.Time
	Personal     Personal
}

// Settle hands keep the record of each turn that has ended, or whose agent has died. It forgets a turn once keep has taken it.
// After a crash keep may get a job id again, and then keeps the first record. Only one Settle may run on a host at a time.
func Settle(ctx context.Context, h state.Home, keep func(Setting, record.Record) error) error {
	folders, err := liveFolders(h)
	for _, f := range folders { // first, so that a dead agent overlaps nobody
		err = errors.Join(err, f.closeIfGone(ctx))
	}
	for _, f := range folders {
		err = errors.Join(err, f.settle(ctx, keep))
	}
	prune(h)
	return err
}

// A Backlog is what a host's sessions have that is not in a record yet.
type Backlog struct {
	// Ended is set if turns wait for [Settle], and Gone if a session has lost its agent.
	Ended, Gone bool
	// Open is the id of a session that is in a turn.
	Open string
}

// BacklogOf reads one small file for each live session.
func BacklogOf(h state.Home) (b Backlog) {
	folders, _ := liveFolders(h)
	for _, f := range folders {
		s := f.glance()
		switch {
		case s == nil:
			b.Gone = b.Gone || f.exists()
			continue
		case f.isGone(s):
			b.Gone = true
		case s.Open != nil && s.Hooked:
			b.Open = s.ID
		}
		b.Ended = b.Ended || len(s.Ended) > 0
	}
	return b
}

func (f folder) isGone(s *session) bool {
	if !s.Active {
		return false
	}
	running, known := system.isRunning(s.Process)
	if known && (!running || f.isOfRun()) {
		return !running
	}
	return time.Since(f.touched()) > idleLimit
}

func (f folder) closeIfGone(ctx context.Context) error {
	if s := f.peek(); s != nil && !f.isGone(s) {
		return nil
	}
	c := Recorder{Home: f.home}.newChange(ctx, f)
	err := f.update(ctx, func(s *session) {
		c.session = s
		switch {
		case !f.isGone(s):
		case !s.Hooked: // nothing will ever say where its turns began and ended
			c.failed = &Failure{s.ID, s.Turns, "is not recorded", errUnhooked}
			noteMissed(f.home, s.Top)
			*s = session{}
		default:
			c.close(record.TurnUnseen, false)
		}
	})
	return errors.Join(err, c.failed)
}

// settle holds the session's lock only to take a turn off, so that no hook waits for a record to be made.
func (f folder) settle(ctx context.Context, keep func(Setting, record.Record) error) (noted error) {
	for s := f.peek(); s != nil && len(s.Ended) > 0; s = f.peek() {
		w := &writer{folder: f, session: s, turn: s.Ended[0], keep: keep}
		err := w.write(ctx)
		if err != nil && (ctx.Err() != nil || state.Remedy(err) != "" || !errors.Is(err, ErrUnfit)) {
			return errors.Join(noted, &Failure{s.ID, w.turn.Number, "its record has to wait", err})
		}
		unstored := f.update(ctx, func(now *session) {
			switch {
			case len(now.Ended) == 0 || now.Ended[0].ID != w.turn.ID:
			case err != nil:
				now.Ended[0].Tries++
			default:
				now.Ended, now.Carried = now.Ended[1:], w.Carried
			}
		})
		if err != nil {
			return errors.Join(noted, &Failure{s.ID, w.turn.Number, "will be tried again", err}, unstored)
		}
		noted = errors.Join(noted, w.noted)
		if unstored != nil {
			return errors.Join(noted, unstored)
		}
		for range w.handedOn {
			noteMissed(f.home, s.Top)
		}
		for _, id := range w.sealed {
			if !slices.Contains(w.Carried.Notes, id) {
				_ = os.Remove(string(f.notes(id))) // or else it goes with the folder
			}
		}
	}
	return noted
}

// prune removes what no record can need any more. What it can't remove waits for the next time.
func prune(h state.Home) {
	now := time.Now()
	pruneSpans(h, now)
	for _, dir := range []string{"past", "missed", "spans"} {
		durable.RemoveLeftovers(pathIn(h, dir), now.Add(-time.Hour))
	}
	stamp := durable.Stamp(pathIn(h, "pruned"))
	if !exists(h.Sessions()) || !stamp.Due(now, 24*time.Hour) {
		return
	}
	for _, dir := range []string{"past", "missed"} {
		names, _ := list(h, dir)
		for _, name := range names {
			if info, err := os.Lstat(pathIn(h, dir, name)); err == nil && now.Sub(info.ModTime()) > pastLimit {
				_ = os.Remove(pathIn(h, dir, name))
			}
		}
	}
	_ = stamp.Set(now)
}
