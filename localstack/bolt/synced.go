package bolt

import (
	"sync"
	"sync/atomic"
)

// synced keeps a read from returning what a power cut could still take back.
// bbolt shows a transaction to readers before its last sync has finished, and a
// record read then could be acknowledged, or put under a checkpoint.
type synced struct {
	// inDoubt, unless 0, is the first transaction since the last sync that succeeded.
	inDoubt atomic.Int64
	mu      sync.Mutex
	failure error
}

func (s *synced) commit(id int, commit func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inDoubt.CompareAndSwap(0, int64(id))
	if s.failure = commit(); s.failure == nil {
		s.inDoubt.Store(0)
	}
	return s.failure
}

// await returns once the transaction that a read saw is on disk.
func (s *synced) await(id int) error {
	if s.covers(id) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.covers(id) {
		return nil
	}
	return s.failure
}

func (s *synced) covers(id int) bool {
	first := s.inDoubt.Load()
	return first == 0 || int64(id) < first
}
