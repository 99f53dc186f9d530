package gateway

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const healthEvery = time.Minute

// The values of [Health.Integrity].
const (
	OK     = "ok"
	Warn   = "warn"
	Failed = "failed"
)

// Health is what anyone may know. It names no file.
type Health struct {
	Integrity string `json:"integrity"`
	// Configured is false on a host that has no registry and never had one.
	Configured bool `json:"configured"`
	// Witness is [Failed] while an alarm stands, and is otherwise left out.
	Witness string `json:"witness,omitzero"`
}

// A Status is one verification, as a device with operator.read sees it.
type Status struct {
	Health
	// Report is the gate's own account.
	Report    any       `json:"report,omitzero"`
	CheckedAt time.Time `json:"checked_at"`
}

// A monitor verifies for many callers, one verification at a time.
type monitor struct {
	check    func() Status
	checking sync.Mutex
	latest   atomic.Pointer[finding]
}

type finding struct {
	Status
	began, ended time.Time
}

func newMonitor(boot Status, check func() Status) *monitor {
	m := &monitor{check: check}
	m.keep(boot, time.Now())
	return m
}

func (m *monitor) keep(s Status, began time.Time) Status {
	s.CheckedAt = began.UTC()
	m.latest.Store(&finding{s, began, time.Now()})
	return s
}

// recent returns a verification that ended within the last minute.
func (m *monitor) recent() Status {
	return m.get(func(f *finding) bool { return time.Since(f.ended) < healthEvery })
}

// fresh returns a verification that began after this call did.
func (m *monitor) fresh() Status {
	asked := time.Now()
	return m.get(func(f *finding) bool { return f.began.After(asked) })
}

func (m *monitor) get(serves func(*finding) bool) Status {
	if f := m.latest.Load(); serves(f) {
		return f.Status
	}
	m.checking.Lock()
	defer m.checking.Unlock()
	if f := m.latest.Load(); serves(f) {
		return f.Status
	}
	began := time.Now()
	return m.keep(m.check(), began)
}

// witnessed adds the alarm as it is now, since another process may raise or end one.
func (g *Gateway) witnessed(s Status) Status {
	if g.host.Alarm() != nil {
		s.Witness = Failed
	}
	return s
}

func (g *Gateway) serveHealth(w http.ResponseWriter, _ *http.Request) {
	health, status := g.witnessed(g.monitor.recent()).Health, http.StatusOK
	if health.Integrity == Failed || health.Witness == Failed {
		status = http.StatusServiceUnavailable
	}
	reply(w, status, health)
}
