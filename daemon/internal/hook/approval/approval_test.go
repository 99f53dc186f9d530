package approval

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

var agent, operator = audit.Event{Identity: "agent"}, audit.Event{Identity: "operator"}

// begin asks, and returns the request's id, which is empty if it ended unseen.
func begin(ctx context.Context, s *Store, timeout time.Duration) (string, chan Decision) {
	done := make(chan Decision, 1)
	go func() {
		d, _ := s.Ask(ctx, Request{By: agent, Command: "make", Timeout: timeout})
		done <- d
	}()
	for ; len(done) == 0; time.Sleep(time.Millisecond) {
		if waiting, _ := s.List(); len(waiting) > 0 {
			return waiting[0].ID, done
		}
	}
	return "", done
}

func TestAnswerAndTimeoutAgreeWithTheLog(t *testing.T) {
	h := state.Home{Dir: t.TempDir()}
	s, random := Open(h), rand.New(rand.NewPCG(1, 2))
	const rounds = 30
	for range rounds {
		id, done := begin(t.Context(), s, time.Duration(1+random.IntN(30))*time.Millisecond)
		_, err := s.Decide(operator, id, true)
		if _, again := s.Decide(operator, id, false); !errors.Is(again, ErrNotPending) {
			t.Fatalf("a second answer: %v", again)
		}
		d := <-done
		last, _ := audit.Last(h.Audit(), "exec.", func(audit.Entry) bool { return true })
		if d.Approved != (err == nil) || d.Approved != (last.Action == "exec.approval.approve") {
			t.Fatalf("the asker got %+v, the operator %v, and the log has %s", d, err, last.Action)
		}
	}
	if report, err := audit.Verify(h.Audit(), audit.Options{}); err != nil || report.Events != 2*rounds {
		t.Errorf("%d events for %d requests: %v", report.Events, rounds, err)
	}
	if left, _ := os.ReadDir(s.dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestWhatApprovesNothing(t *testing.T) {
	for name, attempt := range map[string]func(*Store, string) bool{
		"the asker": func(s *Store, id string) bool {
			_, err := s.Decide(agent, id, true)
			return errors.Is(err, ErrOwn)
		},
		"an answer that can't be logged": func(s *Store, id string) bool {
			broken := errors.Join(os.RemoveAll(s.home.Audit()), os.WriteFile(s.home.Audit(), nil, 0o600))
			_, err := s.Decide(operator, id, true)
			return broken == nil && err != nil
		},
		"another command's decision": func(s *Store, id string) bool {
			return s.write(entry{Pending{ID: id}, &Decision{ID: "apr_other", Approved: true}}) == nil
		},
	} {
		s := Open(state.Home{Dir: t.TempDir()})
		ctx, cancel := context.WithCancel(t.Context())
		id, done := begin(ctx, s, 0)
		expected := attempt(s, id)
		cancel()
		if d := <-done; !expected || d.Approved || d.Reason != Withdrawn {
			t.Errorf("%s: went as expected: %v; decision %+v", name, expected, d)
		}
	}
}

func TestLimits(t *testing.T) {
	s := Open(state.Home{Dir: t.TempDir()})
	for i, r := range []Request{
		{By: agent, Command: " "}, {By: agent, Command: strings.Repeat("x", MaxCommand+1)},
		{By: agent, Command: "make", Timeout: -1}, {By: agent, Command: "make", Timeout: MaxTimeout + 1}, {Command: "make"},
	} {
		if _, err := s.Ask(t.Context(), r); !errors.Is(err, ErrInvalid) {
			t.Errorf("request %d: %v", i, err)
		}
	}
	for range MaxPending {
		p, _ := Request{By: agent, Command: "make"}.pending(time.Now())
		askerLock := s.askerLock(p.ID)
		if err := errors.Join(s.write(entry{Request: p}), askerLock.Lock()); err != nil {
			t.Fatal(err)
		}
		defer askerLock.Unlock()
	}
	if _, err := s.Ask(t.Context(), Request{By: agent, Command: "make"}); !errors.Is(err, ErrFull) {
		t.Errorf("past the bound: %v", err)
	}
}

func TestAClockThatJumpsOnlyDenies(t *testing.T) {
	for jump, timeout := range map[time.Duration]time.Duration{24 * time.Hour: MaxTimeout, -24 * time.Hour: 300 * time.Millisecond} {
		s := Open(state.Home{Dir: t.TempDir()})
		var offset atomic.Int64
		s.now = func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
		id, done := begin(t.Context(), s, timeout)
		offset.Store(int64(jump))
		d := <-done
		if _, err := s.Decide(operator, id, true); d.Approved || d.Reason != TimedOut || !errors.Is(err, ErrNotPending) {
			t.Errorf("after a jump of %v the asker got %+v, and a late answer %v", jump, d, err)
		}
	}
}
