// Package intercept wraps a table and a signer, so that tests and benchmarks
// can fail, delay and count the calls that the real code makes.
package intercept

import (
	"context"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/keyset"
)

// An Op names a method of a table or a signer.
type Op string

// The operations.
const (
	Get    Op = "Get"
	Range  Op = "Range"
	Commit Op = "Commit"
	Key    Op = "Key"
	Sign   Op = "Sign"
)

// A Call is one intercepted call, with the arguments of its Op.
type Call struct {
	Op     Op
	Keys   []table.Key
	Query  table.Query
	Writes []table.Write
	// Found holds what a Get returned, once it is done. A hook may change it.
	Found map[table.Key]table.Item
	// Page holds what a Range returned, once it is done.
	Page []table.Item
	// Do makes the real call. A hook that skips it loses the call, and must return an error.
	Do func(context.Context) error
}

// A Hook stands in for every call, and returns its error.
type Hook func(ctx context.Context, call *Call) error

type hookedTable struct {
	inner table.Table
	hook  Hook
}

// Table returns t with every call passing through hook.
func Table(t table.Table, hook Hook) table.Table { return hookedTable{t, hook} }

func (h hookedTable) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	call := &Call{Op: Get, Keys: keys}
	call.Do = func(ctx context.Context) (err error) {
		call.Found, err = h.inner.Get(ctx, keys...)
		return err
	}
	if err := h.hook(ctx, call); err != nil {
		return nil, err
	}
	return call.Found, nil
}

func (h hookedTable) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	call := &Call{Op: Range, Query: q}
	call.Do = func(ctx context.Context) (err error) {
		call.Page, err = h.inner.Range(ctx, q)
		return err
	}
	if err := h.hook(ctx, call); err != nil {
		return nil, err
	}
	return call.Page, nil
}

func (h hookedTable) Commit(ctx context.Context, writes ...table.Write) error {
	return h.hook(ctx, &Call{Op: Commit, Writes: writes, Do: func(ctx context.Context) error {
		return h.inner.Commit(ctx, writes...)
	}})
}

type hookedSigner struct {
	inner signer.Signer
	hook  Hook
}

// Ring returns r with every call to its signer passing through hook.
func Ring(r signer.Ring, hook Hook) signer.Ring {
	if r.Signer != nil {
		r.Signer = hookedSigner{r.Signer, hook}
	}
	return r
}

func (h hookedSigner) Key(ctx context.Context) (key keyset.Key, err error) {
	err = h.hook(ctx, &Call{Op: Key, Do: func(ctx context.Context) (err error) {
		key, err = h.inner.Key(ctx)
		return err
	}})
	if err != nil {
		return keyset.Key{}, err
	}
	return key, nil
}

func (h hookedSigner) Sign(ctx context.Context, message []byte) (key keyset.Key, sig []byte, err error) {
	err = h.hook(ctx, &Call{Op: Sign, Do: func(ctx context.Context) (err error) {
		key, sig, err = h.inner.Sign(ctx, message)
		return err
	}})
	if err != nil {
		return keyset.Key{}, nil, err
	}
	return key, sig, nil
}
