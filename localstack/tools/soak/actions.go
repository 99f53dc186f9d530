package main

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/countersign/countersign/shared/record"
)

// An action is what an admin link must say, and of which token, invite or host.
type action struct{ name, subject string }

// actions holds what an org's admin and its operator were told had been done.
type actions struct {
	mu      sync.Mutex
	done    []action
	victims []*victim
}

func (as *actions) add(done ...action) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.done = append(as.done, done...)
}

func (as *actions) revoked(v *victim) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.victims = append(as.victims, v)
}

func (l link) action() action {
	return action{l.Action, cmp.Or(l.Token.ID, l.Invite.ID, l.Host.DaemonID)}
}

// compare returns each action that has no link, or several. One that was never acknowledged may have one.
func (as *actions) compare(o *org, chain []link) (faults []error) {
	links := map[action]int{}
	for _, l := range chain {
		if l.Ver != record.VerAdmin {
			continue
		}
		links[l.action()]++
		if links[l.action()] > 1 {
			faults = append(faults, fmt.Errorf("%s has a second link, at seq %d of %s", l.action(), l.Seq, o.name))
		}
	}
	for _, a := range as.done {
		if links[a] == 0 {
			faults = append(faults, fmt.Errorf("%s was acknowledged, and has no link in the chain of %s", a, o.name))
		}
	}
	return faults
}

// counts are those of a verdict.
type counts struct {
	Enrolled    int `json:"enrolled"`
	NotEnrolled int `json:"not_enrolled"`
	InDoubt     int `json:"in_doubt"`
}

// truth works out the counts from the revocations that were asked for. Of their links it takes only the place.
func (as *actions) truth(chain []link) (want counts) {
	places := map[action]int64{}
	for _, l := range chain {
		places[l.action()] = l.Seq
	}
	victims := map[string]*victim{}
	for _, v := range as.victims {
		victims[v.id] = v
	}
	for _, l := range chain {
		if l.Execution.DaemonID == "" {
			continue
		}
		want.Enrolled++
		v := victims[l.Execution.DaemonID]
		if v == nil {
			continue
		}
		revokedAt := max(places[action{record.HostRevoked, v.id}], places[action{record.InviteRevoked, v.inviteID}])
		if l.Seq > revokedAt || !v.retired && l.Seq >= v.firstInDoubt {
			want.InDoubt++
		}
	}
	return want
}
