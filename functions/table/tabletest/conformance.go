package tabletest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
)

// Run holds an implementation to the contract of [table.Table]. Each call of open gives an empty table.
func Run(t *testing.T, open func(t *testing.T) table.Table) {
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"items come back as stored", subject.roundTrip},
		{"conditions", subject.conditions},
		{"get many", subject.getMany},
		{"ranges", subject.ranges},
		{"limits", subject.limits},
		{"the largest commit", subject.largest},
		{"racing writers", subject.race},
		{"random commits", subject.random},
		{"an ended context", subject.cancelled},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, open(t)}) })
	}
}

// A subject is a table under test.
type subject struct {
	*testing.T
	table table.Table
}

func putOf(pk, sk, tag string) table.Write {
	return table.Write{Item: table.Item{Key: table.Key{PK: pk, SK: sk}, Tag: tag}}
}

func sameItem(a, b table.Item) bool {
	return a.Key == b.Key && a.Tag == b.Tag && bytes.Equal(a.Data, b.Data) && a.Expires.Equal(b.Expires)
}

func (s subject) commit(want error, writes ...table.Write) {
	s.Helper()
	if err := s.table.Commit(s.Context(), writes...); !errors.Is(err, want) {
		s.Fatalf("Commit: got %v, want %v", err, want)
	}
}

func (s subject) get(keys ...table.Key) map[table.Key]table.Item {
	s.Helper()
	found, err := s.table.Get(s.Context(), keys...)
	if err != nil {
		s.Fatal(err)
	}
	return found
}

func (s subject) query(q table.Query) []table.Item {
	s.Helper()
	found, err := s.table.Range(s.Context(), q)
	if err != nil {
		s.Fatalf("%+v: %v", q, err)
	}
	return found
}

func (s subject) roundTrip() {
	key := table.Key{PK: "é#😀", SK: `a "b" <&> \`}
	for _, want := range []table.Item{
		{Key: key, Tag: "ﬁ:1", Data: []byte{0, 0xff, '\n'}, Expires: time.Now().Add(time.Hour).Truncate(time.Second)},
		{Key: key}, // a put replaces the whole item
		{Key: key, Data: []byte("x")},
	} {
		sent := want
		sent.Data = bytes.Clone(want.Data)
		s.commit(nil, table.Write{Item: sent})
		// Neither what was sent nor what was read may share memory with the table.
		clear(sent.Data)
		clear(s.get(key)[key].Data)
		if got := s.get(key)[key]; !sameItem(got, want) {
			s.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// conditions tries each operation under each condition on each state, alone and beside another write.
func (s subject) conditions() {
	n := 0
	for _, state := range []string{"absent", "", "a"} {
		for _, condition := range []table.Condition{{}, {Absent: true}, {Tag: "a"}, {Tag: "b"}} {
			for _, op := range []table.Op{table.Put, table.Delete, table.Check} {
				for size := 1; size <= 2 && (op != table.Check || condition != table.Condition{}); size++ {
					n++
					pk := strconv.Itoa(n)
					writes := []table.Write{putOf(pk, "item", "new"), putOf(pk, "other", "new")}
					writes[0].Op, writes[0].If = op, condition
					want := map[string]string{}
					if state != "absent" {
						s.commit(nil, putOf(pk, "item", state))
						want["item"] = state
					}
					wantErr := table.ErrCondition
					if (!condition.Absent || state == "absent") && (condition.Tag == "" || condition.Tag == state) {
						wantErr = nil
						for _, w := range writes[:size] {
							switch w.Op {
							case table.Put:
								want[w.SK] = w.Tag
							case table.Delete:
								delete(want, w.SK)
							}
						}
					}
					err := s.table.Commit(s.Context(), writes[:size]...)
					got := map[string]string{}
					for key, item := range s.get(writes[0].Key, writes[1].Key) {
						got[key.SK] = item.Tag
					}
					if !errors.Is(err, wantErr) || !maps.Equal(got, want) {
						s.Errorf("op %d if %+v on %q, %d writes: got %v and %v, want %v and %v", op, condition, state, size, err, got, wantErr, want)
					}
				}
			}
		}
	}
}

func (s subject) getMany() {
	var writes []table.Write
	var keys []table.Key
	for i := range 130 {
		w := putOf("p"+strconv.Itoa(i), "\ufffd", strconv.Itoa(i))
		writes = append(writes, w)
		keys = append(keys, w.Key, w.Key, table.Key{PK: w.PK, SK: "missing"})
	}
	for batch := range slices.Chunk(writes, table.MaxWrites) {
		s.commit(nil, batch...)
	}
	found := s.get(keys...)
	for _, w := range writes {
		if len(found) != len(writes) || !sameItem(found[w.Key], w.Item) {
			s.Fatalf("got %d items, with %+v for %+v", len(found), found[w.Key], w.Item)
		}
	}
	// Keys come from requests: one that can't be stored is missing, never an error or another item.
	long := strings.Repeat("x", 3*table.MaxKeySize)
	impossible := []table.Key{{}, {PK: "p1"}, {PK: "p1", SK: "\xff"}, {PK: "p", SK: "1\ufffd"}, {PK: long, SK: long}}
	if n := len(s.get()) + len(s.get(impossible...)) + len(s.get(impossible[2])); n != 0 {
		s.Errorf("got %d items for keys that were never stored", n)
	}
}

func (s subject) ranges() {
	// In byte order, where U+FB01 comes before the emoji; UTF-16 has them the other way.
	sks := []string{"A", "a", "a#1", "a#10", "a#2", "a#ﬁ", "a#😀", "a$", "b"}
	writes := []table.Write{putOf("o", "z", ""), putOf("pa", "#1", ""), putOf("q", "a#1", "")}
	for _, sk := range sks {
		writes = append(writes, putOf("p", sk, ""))
	}
	s.commit(nil, writes...)
	for prefix, afters := range map[string][]string{
		"":   {"", "0", "A", "a#10", "a#3", "b", "c"},
		"a#": {"", "a#", "a#1", "a#15", "a#😀", "a#😀x"},
		"b":  {"", "b"},
		"c":  {"", "c1"},
	} {
		for _, after := range afters {
			for _, q := range []table.Query{{Limit: 2}, {Limit: 1000}, {Limit: 2, Descending: true}, {Limit: 1000, Descending: true}} {
				q.PK, q.Prefix, q.After = "p", prefix, after
				want := slices.DeleteFunc(slices.Clone(sks), func(sk string) bool {
					return !strings.HasPrefix(sk, prefix) || after != "" && (sk == after || (sk < after) != q.Descending)
				})
				if q.Descending {
					slices.Reverse(want)
				}
				want = want[:min(len(want), q.Limit)]
				var got []string
				for _, item := range s.query(q) {
					got = append(got, item.SK)
				}
				if !slices.Equal(got, want) {
					s.Errorf("%+v: got %q, want %q", q, got, want)
				}
			}
		}
	}
	for pk, want := range map[string]int{"o": 1, "pa": 1, "q": 1, "none": 0} {
		if got := s.query(table.Query{PK: pk, Descending: true, Limit: 5}); len(got) != want {
			s.Errorf("partition %q: got %+v, want %d items", pk, got, want)
		}
	}
}

// sized returns n puts that each count size bytes.
func sized(n, size int) []table.Write {
	writes := make([]table.Write, n)
	for i := range writes {
		writes[i] = putOf("p", fmt.Sprintf("%03d", i), "")
		writes[i].Data = bytes.Repeat([]byte{byte(i)}, size-writes[i].Size())
	}
	return writes
}

func (s subject) limits() {
	fine, longest := putOf("p", "fine", ""), strings.Repeat("k", table.MaxKeySize)
	other := putOf("p", "other", "").Item
	for name, writes := range map[string][]table.Write{
		"no writes":       nil,
		"too many writes": sized(table.MaxWrites+1, 10),
		"a large item":    sized(1, table.MaxItemSize+1),
		"a large commit":  sized(10, table.MaxCommitSize/10+1),
		"an item twice":   {fine, fine},
		"an empty key":    {fine, putOf("p", "", "")},
		"a long key":      {fine, putOf("p", longest+"k", "")},
		"an empty check":  {fine, {Op: table.Check, Item: other}},
		"a contradiction": {fine, {Item: other, If: table.Condition{Absent: true, Tag: "a"}}},
	} {
		if err := s.table.Commit(s.Context(), writes...); !errors.Is(err, table.ErrInvalid) {
			s.Errorf("%s: got %v, want ErrInvalid", name, err)
		}
	}
	if left := s.query(table.Query{PK: "p", Limit: 1}); len(left) != 0 {
		s.Errorf("a refused commit wrote %v", left[0].Key)
	}
	s.commit(nil, putOf(longest, longest, ""))
	// The bulk is in the tag, because moto counts data at its base64 length.
	s.commit(nil, putOf("p", "s", strings.Repeat("t", table.MaxItemSize-2)))
}

// largest also takes a range past DynamoDB's 1 MB page.
func (s subject) largest() {
	writes := sized(table.MaxWrites, table.MaxCommitSize/table.MaxWrites)
	s.commit(nil, writes...)
	got := s.query(table.Query{PK: "p", Limit: 40})
	if !slices.EqualFunc(got, writes[:40], func(item table.Item, w table.Write) bool { return sameItem(item, w.Item) }) {
		s.Errorf("got %d items, want the first 40 as written", len(got))
	}
}

// race has writers contend for one head, round after round. Only a winner's entry may be stored.
func (s subject) race() {
	const writers, rounds = 12, 5
	s.commit(nil, putOf("head", "-", "0"))
	for round := range rounds {
		partition := "round" + strconv.Itoa(round)
		errs := make([]error, writers)
		var wg sync.WaitGroup
		for i := range writers {
			wg.Go(func() {
				head := putOf("head", "-", strconv.Itoa(round+1))
				head.If.Tag = strconv.Itoa(round)
				for errs[i] = table.ErrBusy; errors.Is(errs[i], table.ErrBusy); {
					errs[i] = s.table.Commit(s.Context(), putOf(partition, strconv.Itoa(i), ""), head)
				}
			})
		}
		wg.Wait()
		entries := s.query(table.Query{PK: partition, Limit: writers})
		if len(entries) != 1 {
			s.Fatalf("round %d stored %d entries: %v", round, len(entries), errs)
		}
		for i, err := range errs {
			if won := entries[0].SK == strconv.Itoa(i); won && err != nil || !won && !errors.Is(err, table.ErrCondition) {
				s.Errorf("round %d: writer %s won, and writer %d got %v", round, entries[0].SK, i, err)
			}
		}
	}
}

// random compares the table with a map over seeded commits.
func (s subject) random() {
	random := rand.New(rand.NewPCG(1, 2))
	conditions := []table.Condition{{Absent: true}, {Tag: "0"}, {Tag: "1"}, {}, {}, {}}
	var keys []table.Key
	for i := range 6 {
		keys = append(keys, table.Key{PK: strconv.Itoa(i % 2), SK: strconv.Itoa(i / 2)})
	}
	model := map[table.Key]table.Item{}
	for step := range 80 {
		next := maps.Clone(model)
		var writes []table.Write
		var want error
		for _, i := range random.Perm(len(keys))[:1+random.IntN(3)] {
			w := table.Write{Item: table.Item{Key: keys[i]}, If: conditions[random.IntN(len(conditions))]}
			switch roll := random.IntN(4); {
			case roll == 0:
				w.Op = table.Delete
				delete(next, w.Key)
			case roll == 1 && w.If != table.Condition{}:
				w.Op = table.Check
			default:
				w.Tag, w.Data = strconv.Itoa(random.IntN(2)), []byte{byte(step)}
				next[w.Key] = w.Item
			}
			if old, exists := model[w.Key]; w.If.Absent && exists || w.If.Tag != "" && w.If.Tag != old.Tag {
				want = table.ErrCondition
			}
			writes = append(writes, w)
		}
		s.commit(want, writes...)
		if want == nil {
			model = next
		}
		if got := s.get(keys...); !maps.EqualFunc(got, model, sameItem) {
			s.Fatalf("step %d, after %+v: got %+v, want %+v", step, writes, got, model)
		}
	}
}

func (s subject) cancelled() {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	w := putOf("p", "s", "")
	_, getErr := s.table.Get(ctx, w.Key)
	_, rangeErr := s.table.Range(ctx, table.Query{PK: "p", Limit: 1})
	for name, err := range map[string]error{"Get": getErr, "Range": rangeErr, "Commit": s.table.Commit(ctx, w)} {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("%s: got %v, want context.Canceled", name, err)
		}
	}
}
