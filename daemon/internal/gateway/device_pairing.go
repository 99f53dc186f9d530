package gateway

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// Request records a client's wish to pair, and returns the claim with which it
// alone can collect the answer. by says where it came from, in its Device and Source.
func (s *Devices) Request(by audit.Event, name string, scopes []Scope) (d Device, claim string, err error) {
	if name = strings.TrimSpace(name); name == "" || len(name) > maxName {
		return d, "", fmt.Errorf("%w: name must be 1 to %d bytes that tell the operator who asks", errInvalidPairing, maxName)
	}
	if scopes, err = subset(scopes, []Scope{ScopeRead, ScopeApprovals, ScopeExec}); err != nil {
		return d, "", err
	}
	e := &deviceEntry{Device: Device{
		ID: "dev_" + strings.ToLower(rand.Text()[:12]), Name: redact.String(name), From: by.Device,
		State: Pending, Scopes: scopes, RequestedAt: s.second(), ExpiresAt: s.second().Add(pairingTimeout),
	}}
	claim = e.newSecret()
	err = s.locked(func(f *deviceFile) error {
		waiting := 0
		for _, other := range f.Devices {
			if other.State == Pending {
				waiting++
			}
		}
		if waiting >= maxPending {
			return errTooManyPairings
		}
		f.Devices = append(f.Devices, e)
		by.Identity = e.Identity()
		return s.grant(f, deviceEvent(by, "device.pair.request", audit.OK, e))
	})
	if err != nil {
		return d, "", err
	}
	return e.Device, claim, nil
}

// Collect returns how a claim's request stands. If it was approved, the claim
// is spent and the device's token is returned, this once.
func (s *Devices) Collect(by audit.Event, claim string) (d Device, token string, err error) {
	err = s.locked(func(f *deviceFile) error {
		e := holder(f.Devices, claim)
		if e == nil || e.State == Active {
			return errClaim
		}
		d = e.Device
		if e.State != Approved {
			return nil
		}
		e.State, e.ExpiresAt = Active, time.Time{}
		d, token, by.Identity = e.Device, e.newSecret(), e.Identity()
		return s.grant(f, deviceEvent(by, "device.token.issue", audit.OK, e))
	})
	if err != nil {
		return Device{}, "", err
	}
	return d, token, nil
}

// Approve grants a pending request the scopes that it asked for or, unless
// narrowed is nil, those among them. by says who decided.
func (s *Devices) Approve(by audit.Event, id string, narrowed []Scope) (Device, error) {
	return s.decide(id, []DeviceState{Pending}, func(f *deviceFile, e *deviceEntry) (err error) {
		if narrowed != nil {
			if e.Scopes, err = subset(narrowed, e.Scopes); err != nil {
				return fmt.Errorf("%w, which %s asked for", err, id)
			}
		}
		e.State, e.ExpiresAt = Approved, s.second().Add(pairingTimeout)
		return s.grant(f, deviceEvent(by, "device.pair.approve", audit.OK, e))
	})
}

// Reject turns a pending request down.
func (s *Devices) Reject(by audit.Event, id string) (Device, error) {
	return s.decide(id, []DeviceState{Pending}, func(f *deviceFile, e *deviceEntry) error {
		e.State, e.ExpiresAt = Rejected, s.second().Add(pairingTimeout)
		return s.withdraw(f, deviceEvent(by, "device.pair.reject", audit.Denied, e))
	})
}

// Revoke ends a device's token, or its right to collect one.
func (s *Devices) Revoke(by audit.Event, id string) (Device, error) {
	return s.decide(id, []DeviceState{Approved, Active}, func(f *deviceFile, e *deviceEntry) error {
		e.State, e.RevokedAt, e.ExpiresAt, e.Digest = Revoked, s.second(), time.Time{}, ""
		return s.withdraw(f, deviceEvent(by, "device.token.revoke", audit.OK, e))
	})
}

func (s *Devices) decide(id string, from []DeviceState, change func(*deviceFile, *deviceEntry) error) (d Device, err error) {
	err = s.locked(func(f *deviceFile) error {
		i := slices.IndexFunc(f.Devices, func(e *deviceEntry) bool { return e.ID == id })
		if i < 0 {
			return fmt.Errorf("there is no device %s; its request may have expired, see `countersign devices list`", id)
		}
		e := f.Devices[i]
		if !slices.Contains(from, e.State) {
			return fmt.Errorf("%s is %s; a pending device can be approved or rejected, and an approved or active one revoked", id, e.State)
		}
		err := change(f, e)
		d = e.Device
		return err
	})
	return d, err
}

func (s *Devices) second() time.Time { return s.now().UTC().Truncate(time.Second) }

func deviceEvent(by audit.Event, action, outcome string, e *deviceEntry) audit.Event {
	by.Action, by.Outcome, by.Detail = action, outcome, e.Device
	return by
}
