package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
)

// appendTimeout bounds the work for one group, inside API Gateway's 30 seconds.
const appendTimeout = 22 * time.Second

// A Result answers one entry. With neither Sealed nor Err, the entry is durable
// and will be sealed. After an Err it is safe to send the entry again.
type Result struct {
	// Created is false for a replay.
	Created bool
	Sealed  *Sealed
	Err     error
}

// An attempt follows one entry through an Append.
type attempt struct {
	Entry
	Result
	digest, nonce string
	// claimed is set once the table is known to hold this entry's claim.
	claimed bool
}

func (a *attempt) undecided() bool { return !a.claimed && a.Err == nil }
func (a *attempt) waiting() bool   { return a.claimed && a.Sealed == nil && a.Err == nil }

// Append adds entries to an org's chain and returns a result for each. It waits
// a few seconds at most for another writer to seal them.
//
// Calls that overlap in one process share their commits, and so never race. Work goes on only
// while one of its callers waits: Lambda would freeze it, and it would wake to false timeouts.
func (l *Ledger) Append(ctx context.Context, org string, entries ...Entry) []Result {
	req := &request{}
	for _, entry := range entries {
		req.attempts = append(req.attempts, newAttempt(org, entry))
	}
	g := l.join(ctx, org, req)

	var unknown error
	select {
	case <-g.done:
		unknown = g.fault
	case <-ctx.Done():
		unknown = ctx.Err()
		l.leave(g, req)
	}
	results := make([]Result, len(entries))
	for i, a := range req.attempts {
		if unknown != nil {
			results[i].Err = fmt.Errorf("the append's outcome is unknown: %w", unknown)
		} else {
			results[i] = a.Result
		}
	}
	return results
}

type request struct{ attempts []*attempt }

// A requestGroup is the requests that are served together. The ledger's lock guards requests and stop.
type requestGroup struct {
	requests []*request // those whose callers still wait
	stop     func()     // nil until the work begins
	done     chan struct{}
	fault    error
}

// join puts a request in the org's next group.
func (l *Ledger) join(ctx context.Context, org string, req *request) *requestGroup {
	l.mu.Lock()
	defer l.mu.Unlock()
	g, served := l.next[org]
	if g == nil {
		g = &requestGroup{done: make(chan struct{})}
		l.next[org] = g
	}
	g.requests = append(g.requests, req)
	if !served {
		go l.serve(context.WithoutCancel(ctx), org)
	}
	return g
}

// leave gives up on a request. The last to leave a group stops its work, and waits for that to end.
func (l *Ledger) leave(g *requestGroup, req *request) {
	l.mu.Lock()
	g.requests = slices.DeleteFunc(g.requests, func(r *request) bool { return r == req })
	last, stop := len(g.requests) == 0, g.stop
	l.mu.Unlock()
	if last && stop != nil {
		stop()
		<-g.done
	}
}

// serve works through an org's requests, all that are waiting at a time.
func (l *Ledger) serve(ctx context.Context, org string) {
	for {
		work, stop := context.WithTimeout(ctx, appendTimeout)
		g, attempts := l.begin(org, stop)
		if g == nil {
			stop()
			return
		}
		g.fault = tasks.Try(func() error {
			l.appendGroup(work, org, attempts)
			return nil
		})
		stop()
		close(g.done)
	}
}

// begin takes the org's next group, or returns nil if nobody waits.
func (l *Ledger) begin(org string, stop func()) (g *requestGroup, attempts []*attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g = l.next[org]
	if g == nil || len(g.requests) == 0 {
		delete(l.next, org)
		return nil, nil
	}
	l.next[org], g.stop = nil, stop
	for _, req := range g.requests {
		attempts = append(attempts, req.attempts...)
	}
	return g, attempts
}

func (l *Ledger) appendGroup(ctx context.Context, org string, group []*attempt) {
	admitter := &admitter{Ledger: l, org: org}
	admitter.admit(ctx, group)
	if !admitter.cannotSign {
		l.await(ctx, org, group, admitter.lostRace)
	}
}
