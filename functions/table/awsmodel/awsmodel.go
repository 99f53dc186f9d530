// Package awsmodel gives a table and a signer the latencies, conflicts and limits
// that DynamoDB and KMS are reported to have, and counts what AWS would charge
// for. It is a model: no figure from it was measured on AWS.
package awsmodel

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
)

// Median latencies. Each is lognormal, with p99 at three times the median.
const (
	read        = 5 * time.Millisecond
	write       = 8 * time.Millisecond
	transaction = 25 * time.Millisecond
	perItem     = 350 * time.Microsecond
	// Signature is KMS's assumed median; one report says 100 ms.
	Signature = 15 * time.Millisecond
)

// What a partition key, and KMS, take in a second.
const (
	writeLimit = 1000
	readLimit  = 3000
	signLimit  = 1000
)

// Usage is what the calls so far would be charged, cancelled writes included.
type Usage struct {
	ReadUnits  int `json:"read_units"`
	WriteUnits int `json:"write_units"`
	Signatures int `json:"signatures"`
	Throttled  int `json:"throttled"`
}

// A Model is one account's table and key.
type Model struct {
	store     table.Table
	signature time.Duration

	mu       sync.Mutex
	random   *rand.Rand
	usage    Usage
	inFlight map[table.Key]bool
	// spent holds, for each limit, when its use so far will have been paid off.
	spent map[string]time.Time
}

// New returns a model of calls to store, which it also reads for items' sizes and conditions.
func New(store table.Table, signature time.Duration, seed uint64) *Model {
	return &Model{store: store, signature: signature, random: rand.New(rand.NewPCG(seed, 0)), inFlight: map[table.Key]bool{},
		spent: map[string]time.Time{}}
}

// Usage returns the charges so far.
func (m *Model) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
}

func (m *Model) latency(median time.Duration) time.Duration {
	const p99 = 2.326 // in standard deviations
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Duration(float64(median) * math.Pow(3, m.random.NormFloat64()/p99))
}

// spend takes units from a limit that can save up one second's worth. The caller holds m.mu.
func (m *Model) spend(limit string, units, perSecond int) bool {
	from := time.Now()
	if m.spent[limit].After(from) {
		from = m.spent[limit]
	}
	if time.Until(from) > time.Second {
		m.usage.Throttled++
		return false
	}
	m.spent[limit] = from.Add(time.Duration(units) * time.Second / time.Duration(perSecond))
	return true
}

func units(bytes, each int) int { return max((bytes+each-1)/each, 1) }

// Hook is an [intercept.Hook] for the table and the signer.
func (m *Model) Hook(ctx context.Context, call *intercept.Call) error {
	switch call.Op {
	case intercept.Get, intercept.Range:
		took := m.latency(read)
		time.Sleep(took / 2)
		defer time.Sleep(took / 2)
		if err := call.Do(ctx); err != nil {
			return err
		}
		return m.chargeRead(call)
	case intercept.Commit:
		return m.commit(ctx, call)
	case intercept.Sign:
		for time.Sleep(m.latency(m.signature)); !m.chargeSignature(); {
			time.Sleep(m.latency(m.signature)) // the SDK tries again
		}
	case intercept.Key: // cached for a function's life
	}
	return call.Do(ctx)
}

func (m *Model) chargeSignature() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ok := m.spend("kms", 1, signLimit)
	if ok {
		m.usage.Signatures++
	}
	return ok
}

func (m *Model) chargeRead(call *intercept.Call) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	keys := call.Keys
	if call.Op == intercept.Range { // a page of pointers is within one unit
		keys = []table.Key{{PK: call.Query.PK}}
	}
	for _, key := range keys {
		n := units(call.Found[key].Size(), 4<<10)
		if !m.spend("read "+key.PK, n, readLimit) {
			return table.ErrBusy
		}
		m.usage.ReadUnits += n
	}
	return nil
}

// commit holds its items for all of its latency, and any other that meets one is cancelled.
func (m *Model) commit(ctx context.Context, call *intercept.Call) error {
	median, price := write, 1
	if len(call.Writes) > 1 {
		median, price = transaction+time.Duration(len(call.Writes))*perItem, 2
	}
	keys := make([]table.Key, len(call.Writes))
	for i, w := range call.Writes {
		keys[i] = w.Key
	}
	err := m.begin(ctx, call.Writes, keys, price)
	time.Sleep(m.latency(median))
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		delete(m.inFlight, key)
	}
	return call.Do(context.WithoutCancel(ctx))
}

func (m *Model) begin(ctx context.Context, writes []table.Write, keys []table.Key, price int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, err := m.store.Get(ctx, keys...)
	if err != nil {
		return err
	}
	for _, w := range writes {
		n := price * units(max(w.Size(), old[w.Key].Size()), 1<<10)
		if !m.spend("write "+w.PK, n, writeLimit) {
			return table.ErrBusy
		}
		m.usage.WriteUnits += n
		if item, exists := old[w.Key]; w.If.Absent && exists || w.If.Tag != "" && w.If.Tag != item.Tag {
			err = table.ErrCondition
		}
	}
	if err == nil && slices.ContainsFunc(keys, func(key table.Key) bool { return m.inFlight[key] }) {
		err = table.ErrBusy
	}
	if err == nil {
		for _, key := range keys {
			m.inFlight[key] = true
		}
	}
	return err
}
