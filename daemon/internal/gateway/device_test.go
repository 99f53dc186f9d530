package gateway

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

var by = audit.Event{Identity: "operator:test"}

func ask(t *testing.T, s *Devices, approve bool) (id, claim string) {
	t.Helper()
	d, claim, err := s.Request(by, "phone", []Scope{ScopeRead})
	if err == nil && approve {
		_, err = s.Approve(by, d.ID, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d.ID, claim
}

func TestRequestsAreBoundedAndExpire(t *testing.T) {
	t.Run("in time", func(t *testing.T) { expireAfter(t, pairingTimeout) })
	t.Run("when the clock is set back", func(t *testing.T) { expireAfter(t, -24*time.Hour) })
}

func expireAfter(t *testing.T, jump time.Duration) {
	s := OpenDevices(state.Home{Dir: t.TempDir()})
	_, claim := ask(t, s, true)
	_, token, _ := s.Collect(by, claim)
	_, uncollected := ask(t, s, true)
	var id string
	for range maxPending {
		id, _ = ask(t, s, false)
	}
	if _, _, err := s.Request(by, "one more", []Scope{ScopeRead}); !errors.Is(err, errTooManyPairings) {
		t.Fatalf("past the bound: %v", err)
	}
	s.now = func() time.Time { return time.Now().Add(jump) }
	if _, err := s.Approve(by, id, nil); err == nil {
		t.Error("approved an expired request")
	}
	if _, _, err := s.Collect(by, uncollected); !errors.Is(err, errClaim) {
		t.Errorf("an expired claim: %v", err)
	}
	if _, err := s.Authenticate(token); err != nil {
		t.Errorf("a token expired with its request: %v", err)
	}
	ask(t, s, false)
}

func TestOneClaimBuysOneToken(t *testing.T) {
	h := state.Home{Dir: t.TempDir()}
	id, claim := ask(t, OpenDevices(h), true)
	for _, notToken := range []string{claim, id, ""} {
		if _, err := OpenDevices(h).Authenticate(notToken); !errors.Is(err, errToken) {
			t.Errorf("%q as a token: %v", notToken, err)
		}
	}
	var tokens atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if _, token, _ := OpenDevices(h).Collect(by, claim); token != "" {
				tokens.Add(1)
				if _, _, err := OpenDevices(h).Collect(by, token); !errors.Is(err, errClaim) {
					t.Errorf("a token as a claim: %v", err)
				}
			}
		})
	}
	all.Wait()
	if tokens.Load() != 1 {
		t.Errorf("%d tokens", tokens.Load())
	}
}

func TestABrokenLogStopsGrantsAndNotRevocation(t *testing.T) {
	h := state.Home{Dir: t.TempDir()}
	s := OpenDevices(h)
	active, claim := ask(t, s, true)
	_, token, _ := s.Collect(by, claim)
	_, approved := ask(t, s, true)
	pending, _ := ask(t, s, false)
	if err := errors.Join(os.RemoveAll(h.Audit()), os.WriteFile(h.Audit(), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Approve(by, pending, nil); err == nil {
		t.Error("approved")
	}
	if _, token, err := s.Collect(by, approved); err == nil || token != "" {
		t.Error("issued")
	}
	if _, err := s.Revoke(by, active); err == nil {
		t.Error("the log's failure went unreported")
	}
	if _, err := s.Authenticate(token); !errors.Is(err, errToken) {
		t.Errorf("after revocation: %v", err)
	}
	if list, _ := s.List(); len(list) != 3 || list[1].State != Approved || list[2].State != Pending {
		t.Errorf("states changed: %v", list)
	}
}
