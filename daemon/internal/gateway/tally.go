package gateway

import (
	"sync"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
)

// Strangers have their own allowance of keys, so that they can't crowd a paired device out of the log.
const (
	maxStrangerKeys = 16
	maxDeviceKeys   = 256
)

// A sighting is an event that a client can cause at will. No field is the client's own text.
type sighting struct {
	action, outcome string
	identity, from  string
	scope, method   string
	reason          string
}

type repeats struct {
	count       int
	first, last time.Time
}

// A tally logs the first sighting of a kind at once and counts the rest. The
// counts in the log add up to the number of sightings.
type tally struct {
	log  *audit.Log
	warn func(error)

	mu   sync.Mutex
	seen map[sighting]*repeats
	keys map[bool]int // by whether they have an identity
}

func newTally(log *audit.Log, warn func(error)) *tally {
	return &tally{log: log, warn: warn, seen: map[sighting]*repeats{}, keys: map[bool]int{}}
}

func (t *tally) note(s sighting) {
	t.mu.Lock()
	defer t.mu.Unlock()
	limit := maxStrangerKeys
	if s.identity != "" {
		limit = maxDeviceKeys
	}
	if t.seen[s] == nil && t.keys[s.identity != ""] >= limit {
		s = sighting{action: s.action, outcome: s.outcome, reason: "various"}
	}
	r, known := t.seen[s]
	if !known {
		r = &repeats{}
		t.seen[s] = r
		t.keys[s.identity != ""]++
	}
	r.last = time.Now().UTC()
	if r.count == 0 {
		r.first = r.last
	}
	r.count++
	if !known {
		t.write(map[sighting]*repeats{s: r})
	}
}

// flush logs the counts, and forgets the kinds that weren't seen since the last flush.
func (t *tally) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s, r := range t.seen {
		if r.count == 0 {
			delete(t.seen, s)
			t.keys[s.identity != ""]--
		}
	}
	if len(t.seen) > 0 {
		t.write(t.seen)
	}
}

// write zeroes the counts only once they are in the log.
func (t *tally) write(counts map[sighting]*repeats) {
	var events []audit.Event
	for s, r := range counts {
		events = append(events, audit.Event{
			Identity: s.identity, Device: s.from, Scope: s.scope, Action: s.action, Outcome: s.outcome, Source: sourceHTTP,
			Detail: struct {
				Method string    `json:"method,omitzero"`
				Reason string    `json:"reason,omitzero"`
				Count  int       `json:"count"`
				First  time.Time `json:"first"`
				Last   time.Time `json:"last"`
			}{s.method, s.reason, r.count, r.first, r.last},
		})
	}
	if _, err := t.log.Append(events...); err != nil {
		t.warn(err)
		return
	}
	for _, r := range counts {
		r.count = 0
	}
}
