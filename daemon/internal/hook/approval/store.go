package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A Store is one host's waiting commands. Many processes may use it at once.
type Store struct {
	home state.Home
	dir  string
	log  *audit.Log
	now  func() time.Time
}

// Open returns the waiting commands of h.
func Open(h state.Home) *Store {
	// Whoever can write a decision can approve, so they lie with the secrets.
	return &Store{h, h.Approvals(), audit.Open(h.Audit()), time.Now}
}

type entry struct {
	Request  Pending   `json:"request"`
	Decision *Decision `json:"decision,omitzero"`
}

// nobody is the author of a denial that no one gave.
var nobody = audit.Event{Source: "exec.approvals"}

// List returns the commands that wait for an answer, oldest first. It records
// a denial for each whose asker has died.
func (s *Store) List() (waiting []Pending, err error) {
	if _, err := os.Stat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	err = s.locked(func() error {
		waiting, err = s.sweep()
		return err
	})
	return waiting, err
}

// Decide answers a waiting command, once and for good. by says who answers.
func (s *Store) Decide(by audit.Event, id string, approve bool) (p Pending, err error) {
	err = s.locked(func() error {
		waiting, err := s.sweep()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(waiting, func(p Pending) bool { return p.ID == id })
		if i < 0 {
			return ErrNotPending
		}
		p = waiting[i]
		if approve && p.Asker == by.Identity {
			return ErrOwn
		}
		d := Decision{ID: id, Approved: approve, Reason: Answered, By: by.Identity}
		event := decisionEvent(by, p, d)
		_, unlogged := s.log.Append(event)
		if unlogged != nil && approve {
			return fmt.Errorf("nothing was approved: %w", unlogged)
		}
		if err := s.write(entry{p, &d}); err != nil {
			event.Outcome = audit.Failed
			_, _ = s.log.Append(event) // the caller hears of the first error
			return err
		}
		if unlogged != nil {
			return fmt.Errorf("the command is denied, but not logged: %w", unlogged)
		}
		return nil
	})
	return p, err
}

func (s *Store) locked(work func() error) error {
	unlock, err := s.home.Lock("approvals")
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// sweep clears away what dead askers left, and returns what can still be answered.
func (s *Store) sweep() (waiting []Pending, err error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		id, ok := strings.CutSuffix(file.Name(), ".lock")
		if !ok {
			continue
		}
		probe := s.askerLock(id)
		dead, err := probe.TryLock()
		if err := errors.Join(err, probe.Unlock()); err != nil {
			return nil, err
		}
		e, err := s.read(id)
		undecided := err == nil && e.Decision == nil
		if !dead {
			if undecided && s.now().Before(e.Request.ExpiresAt) {
				waiting = append(waiting, e.Request)
			}
			continue
		}
		if undecided {
			if _, err := s.log.Append(decisionEvent(nobody, e.Request, Decision{Reason: Abandoned})); err != nil {
				continue // it can't be answered, and the next sweep logs it
			}
		}
		s.remove(id)
	}
	durable.RemoveLeftovers(s.dir, time.Now())
	slices.SortFunc(waiting, func(a, b Pending) int { return a.RequestedAt.Compare(b.RequestedAt) })
	return waiting, nil
}

func (s *Store) askerLock(id string) *flock.Flock { return flock.New(s.path(id, ".lock")) }

func (s *Store) path(id, ext string) string { return filepath.Join(s.dir, id+ext) }

func (s *Store) read(id string) (e entry, err error) {
	text, err := os.ReadFile(s.path(id, ".json"))
	if err == nil {
		err = json.Unmarshal(text, &e, jsontext.AllowInvalidUTF8(true))
	}
	if err == nil && (e.Request.ID != id || e.Decision != nil && e.Decision.ID != id) {
		err = errors.New("its file belongs to another request")
	}
	if err != nil {
		return entry{}, fmt.Errorf("can't read approval %s: %w", id, err)
	}
	return e, nil
}

func (s *Store) write(e entry) error {
	text, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return durable.WriteFile(s.path(e.Request.ID, ".json"), text)
}

// remove takes the lock file last, so that a sweep finds whatever stays behind.
func (s *Store) remove(id string) {
	if err := os.Remove(s.path(id, ".json")); err == nil || errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(s.path(id, ".lock"))
	}
}
