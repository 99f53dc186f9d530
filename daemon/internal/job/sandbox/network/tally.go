package network

import (
	"slices"
	"sync"

	"golang.org/x/net/publicsuffix"

	"github.com/countersign/countersign/shared/record"
)

const (
	// maxCounted bounds the daemon's memory, whatever a step asks for.
	maxCounted = 2000
	maxNotes   = 10
)

type request struct {
	target
	allowed bool
}

const ranks = 2

// rank is 0 for a connection that was let through. No number of refusals or look-ups may crowd one out of the record.
func (r request) rank() int {
	if r.allowed && r.port != 0 {
		return 0
	}
	return 1
}

// A tally counts requests, in the order in which each was first made.
type tally struct {
	mu          sync.Mutex
	order       []request
	connections map[request]int64
	counted     [ranks]int
}

// add counts a connection, or notes a look-up. A refused name is cut to its registrable domain, since a name can carry data.
func (t *tally) add(r request) {
	if !r.allowed && !isAddress(r.host) {
		if domain, err := publicsuffix.EffectiveTLDPlusOne(r.host); err == nil {
			r.host = domain
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	count, seen := t.connections[r]
	if !seen && t.counted[r.rank()] == maxCounted {
		return
	}
	if !seen {
		t.order = append(t.order, r)
		t.counted[r.rank()]++
	}
	if t.connections == nil {
		t.connections = map[request]int64{}
	}
	if r.port != 0 {
		count++
	}
	t.connections[r] = count
}

// retract takes back a connection that was counted as allowed before its address was known.
func (t *tally) retract(to target) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := request{to, true}
	if t.connections[r] > 1 {
		t.connections[r]--
		return
	}
	lookUp := request{target{host: to.host}, true}
	for _, gone := range []request{r, lookUp} {
		if _, seen := t.connections[gone]; seen {
			t.counted[gone.rank()]--
			delete(t.connections, gone)
		}
	}
	t.order = slices.DeleteFunc(t.order, func(other request) bool { return other == r || other == lookUp })
}

func (t *tally) take() ([]record.NetworkHost, int) {
	t.mu.Lock()
	taken := &tally{order: t.order, connections: t.connections, counted: t.counted}
	t.order, t.connections, t.counted = nil, nil, [ranks]int{}
	t.mu.Unlock()
	return taken.hosts()
}

func (t *tally) hosts() ([]record.NetworkHost, int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A look-up says nothing more than a connection to the same name does.
	implied := map[request]bool{}
	for _, r := range t.order {
		if r.port != 0 {
			implied[request{target{host: r.host}, r.allowed}] = true
		}
	}
	all := slices.DeleteFunc(slices.Clone(t.order), func(r request) bool { return implied[r] })
	room := [ranks]int{record.MaxNetworkHosts, record.MaxNetworkHosts - t.counted[0]}
	hosts := []record.NetworkHost{}
	for _, r := range all {
		if room[r.rank()] > 0 {
			room[r.rank()]--
			hosts = append(hosts, record.NetworkHost{
				Host: r.String(), Allowed: record.Known(r.allowed), Connections: record.Known(t.connections[r]),
			})
		}
	}
	return hosts, len(all)
}

// notes tells the user of each subject once, and of only so many.
type notes struct {
	notef func(format string, args ...any)

	mu       sync.Mutex
	subjects []string
}

func (n *notes) once(subject, text string) {
	n.mu.Lock()
	told := len(n.subjects)
	isNew := told <= maxNotes && !slices.Contains(n.subjects, subject)
	if isNew {
		n.subjects = append(n.subjects, subject)
	}
	n.mu.Unlock()
	switch {
	case isNew && told < maxNotes:
		n.notef("%s", text)
	case isNew:
		n.notef("more hosts were refused or out of reach; `countersign show --verbose` lists what the job asked for")
	}
}
