package changes

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Scratch is empty space, such as a temporary file, for what a long chain would not leave room for in memory.
type Scratch interface {
	io.Writer
	io.ReaderAt
}

// A place is where a text lies in the scratch space: its offset, and then sizeBits of size.
type place uint64

const sizeBits = 24

// A store keeps texts in the scratch space, and 16 bytes in memory for each key that finds one.
// What was put can be read after settle, by many goroutines at once. Its first error stays.
type store struct {
	scratch Scratch
	out     *bufio.Writer
	size    int64
	index   []indexed

	mu  sync.Mutex // for err, while many read
	err error
}

type indexed struct {
	key   digest
	place place
}

// A digest stands for a key or a commit, and 0 for none. Its seed is new in each process, so nobody can search for a collision.
type digest uint64

var seed = maphash.MakeSeed()

func digestOf(text string) digest {
	if text == "" {
		return 0
	}
	return digest(maphash.String(seed, text))
}

func (s *store) fail(err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = fmt.Errorf("can't use the report's temporary file: %w", err)
	}
}

func (s *store) put(text []byte, keys ...string) place {
	if len(text) >= 1<<sizeBits {
		s.fail(fmt.Errorf("one change takes over %d MiB", 1<<sizeBits>>20))
	}
	at := place(s.size)<<sizeBits | place(len(text))
	_, err := s.out.Write(text)
	s.fail(err)
	s.size += int64(len(text))
	for _, key := range keys {
		s.index = append(s.index, indexed{digestOf(key), at})
	}
	return at
}

func (s *store) settle() {
	s.fail(s.out.Flush())
	slices.SortFunc(s.index, func(a, b indexed) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.place, b.place)) })
}

// find returns the places of a key's texts, in the order in which they were put.
func (s *store) find(key string) (places []place) {
	sought := digestOf(key)
	i, _ := slices.BinarySearchFunc(s.index, sought, func(e indexed, key digest) int { return cmp.Compare(e.key, key) })
	for ; i < len(s.index) && s.index[i].key == sought; i++ {
		places = append(places, s.index[i].place)
	}
	return places
}

func (s *store) text(at place) []byte {
	offset, text := int64(at>>sizeBits), make([]byte, at&(1<<sizeBits-1))
	if n, err := s.scratch.ReadAt(text, offset); n < len(text) {
		s.fail(err)
	}
	return text
}

// load returns the value at a place, or after an error the zero one.
func load[T any](s *store, at place) *T {
	value, err := decode[T](s.text(at))
	s.fail(err)
	return value
}

// loadAll returns the values that have one of the keys, each once.
func loadAll[T any](s *store, keys ...string) (values []*T) {
	var places []place
	for _, key := range keys {
		places = append(places, s.find(key)...)
	}
	slices.Sort(places)
	for _, at := range slices.Compact(places) {
		values = append(values, load[T](s, at))
	}
	return values
}

// decode passes over members that a later version may have added. Verification has refused duplicates, so it spares that check.
func decode[T any](text []byte) (*T, error) {
	value := new(T)
	return value, json.Unmarshal(text, value, jsontext.AllowDuplicateNames(true))
}
