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

// Throughput is the units that a whole table takes in a second.
type Throughput struct{ Writes, Reads int }

// An on-demand table starts as NewTable. DynamoDB then keeps it at twice its peak, which can take
// half an hour each time, as far as the default quota of GrownTable. No run is long enough to see it grow.
var (
	NewTable   = Throughput{Writes: 4000, Reads: 12_000}
	GrownTable = Throughput{Writes: 40_000, Reads: 40_000}
)

// Usage is what the calls so far would be charged, cancelled writes included.
type Usage struct {
	ReadUnits  int `json:"read_units"`
	WriteUnits int `json:"write_units"`
	Signatures int `json:"signatures"`
	Throttled  int `json:"throttled"`
}

func (u *Usage) add(more Usage) {
	u.ReadUnits += more.ReadUnits
	u.WriteUnits += more.WriteUnits
	u.Signatures += more.Signatures
}

// A Model is one account's table and key.
type Model struct {
	// Throughput is [NewTable], unless it is replaced before the first call.
	Throughput Throughput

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
	return &Model{
		Throughput: NewTable, store: store, signature: signature, random: rand.New(rand.NewPCG(seed, 0)),
		inFlight: map[table.Key]bool{}, spent: map[string]time.Time{},
	}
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

// A demand is some units of a limit that can save up one second's worth.
type demand struct {
	limit            string
	units, perSecond int
}

// spend meets all of the demands or none. The caller holds m.mu.
func (m *Model) spend(demands ...demand) bool {
	if slices.ContainsFunc(demands, func(d demand) bool { return time.Until(m.spent[d.limit]) > time.Second }) {
		m.usage.Throttled++
		return false
	}
	for _, d := range demands {
		debt := max(time.Until(m.spent[d.limit]), 0)
		m.spent[d.limit] = time.Now().Add(debt + time.Duration(d.units)*time.Second/time.Duration(d.perSecond))
	}
	return true
}

// spendOnTable takes reads or writes from each partition's limit, and from the whole table's.
func (m *Model) spendOnTable(kind string, byPartition map[string]int, partitionLimit, tableLimit int) (total int, ok bool) {
	var demands []demand
	for pk, n := range byPartition {
		demands, total = append(demands, demand{kind + " " + pk, n, partitionLimit}), total+n
	}
	return total, m.spend(append(demands, demand{kind, total, tableLimit})...)
}

type accountKey struct{}

// Itemised returns a context whose calls are charged to account too. Only one model may use an account.
func Itemised(ctx context.Context, account *Usage) context.Context {
	return context.WithValue(ctx, accountKey{}, account)
}

// charge's caller holds m.mu.
func (m *Model) charge(ctx context.Context, u Usage) {
	m.usage.add(u)
	if account, ok := ctx.Value(accountKey{}).(*Usage); ok {
		account.add(u)
	}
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
		return m.chargeRead(ctx, call)
	case intercept.Commit:
		return m.commit(ctx, call)
	case intercept.Sign:
		for time.Sleep(m.latency(m.signature)); !m.chargeSignature(ctx); {
			time.Sleep(m.latency(m.signature)) // the SDK tries again
		}
	case intercept.Key: // cached for a function's life
	}
	return call.Do(ctx)
}

func (m *Model) chargeSignature(ctx context.Context) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	ok := m.spend(demand{"kms", 1, signLimit})
	if ok {
		m.charge(ctx, Usage{Signatures: 1})
	}
	return ok
}

func (m *Model) chargeRead(ctx context.Context, call *intercept.Call) error {
	byPartition := map[string]int{}
	for _, key := range call.Keys {
		byPartition[key.PK] += units(call.Found[key].Size(), 4<<10)
	}
	if call.Op == intercept.Range { // a page's items are added up before they are rounded
		size := 0
		for _, item := range call.Page {
			size += item.Size()
		}
		byPartition[call.Query.PK] = units(size, 4<<10)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	total, ok := m.spendOnTable("read", byPartition, readLimit, m.Throughput.Reads)
	if !ok {
		return table.ErrBusy
	}
	m.charge(ctx, Usage{ReadUnits: total})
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
	byPartition := map[string]int{}
	for _, w := range writes {
		byPartition[w.PK] += price * units(max(w.Size(), old[w.Key].Size()), 1<<10)
		if item, exists := old[w.Key]; w.If.Absent && exists || w.If.Tag != "" && w.If.Tag != item.Tag {
			err = table.ErrCondition
		}
	}
	total, ok := m.spendOnTable("write", byPartition, writeLimit, m.Throughput.Writes)
	if !ok {
		return table.ErrBusy
	}
	m.charge(ctx, Usage{WriteUnits: total})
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
