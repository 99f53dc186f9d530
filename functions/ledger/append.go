package ledger

import (
	"context"
	"fmt"
	"time"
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

type request struct {
	attempts []*attempt
	gone     <-chan struct{}
	done     chan struct{}
}

// Append adds entries to an org's chain and returns a result for each. It waits
// a few seconds at most for another writer to seal them.
//
// Calls that overlap in one process share their commits, and so never race.
func (l *Ledger) Append(ctx context.Context, org string, entries ...Entry) []Result {
	req := &request{gone: ctx.Done(), done: make(chan struct{})}
	for _, entry := range entries {
		req.attempts = append(req.attempts, newAttempt(org, entry))
	}

	l.mu.Lock()
	queue, served := l.queues[org]
	l.queues[org] = append(queue, req)
	l.mu.Unlock()
	if !served {
		go l.serve(context.WithoutCancel(ctx), org)
	}

	results := make([]Result, len(entries))
	select {
	case <-req.done:
		for i, a := range req.attempts {
			results[i] = a.Result
		}
	case <-ctx.Done():
		for i := range results {
			results[i].Err = fmt.Errorf("the append's outcome is unknown: %w", ctx.Err())
		}
	}
	return results
}

// serve works through an org's requests, all that are waiting at a time.
func (l *Ledger) serve(ctx context.Context, org string) {
	for requests := l.takeRequests(org); len(requests) > 0; requests = l.takeRequests(org) {
		var group []*attempt
		for _, req := range requests {
			select {
			case <-req.gone:
			default:
				group = append(group, req.attempts...)
			}
		}
		l.appendGroup(ctx, org, group)
		for _, req := range requests {
			close(req.done)
		}
	}
}

func (l *Ledger) takeRequests(org string) []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := l.queues[org]
	if len(requests) == 0 {
		delete(l.queues, org)
	} else {
		l.queues[org] = nil
	}
	return requests
}

func (l *Ledger) appendGroup(ctx context.Context, org string, group []*attempt) {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	admitter := &admitter{Ledger: l, org: org}
	admitter.admit(ctx, group)
	if !admitter.cannotSign {
		l.await(ctx, org, group, admitter.lostRace)
	}
}
