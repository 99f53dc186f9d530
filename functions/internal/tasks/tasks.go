// Package tasks runs a request's work side by side. A panic in a goroutine ends
// the process, and with it other orgs' requests, so here it becomes an error.
package tasks

import (
	"context"
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Try calls do, and returns a panic as an error that has the stack.
func Try(do func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	return do()
}

// A Group is an [errgroup.Group] whose tasks may panic.
type Group struct{ *errgroup.Group }

// New returns a group whose tasks go on when one fails.
func New() Group { return Group{new(errgroup.Group)} }

// WithContext returns a group, and a context that ends when one of its tasks fails.
func WithContext(ctx context.Context) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	return Group{group}, ctx
}

// Go starts a task. Its caller must wait for the group, since Lambda freezes whatever outlives a handler.
func (g Group) Go(do func() error) {
	g.Group.Go(func() error { return Try(do) })
}
