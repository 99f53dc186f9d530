package api

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"
)

// A Lambda handler's answer lies in a buffer that its next invocation reuses.
func TestConcurrentCallersGetTheirOwnAnswers(t *testing.T) {
	s := start(t, inMemory)
	var callers sync.WaitGroup
	for i := range 8 {
		h := s.org(fmt.Sprint("org", i)).host()
		want := h.attest(h.sign("job", task(strings.Repeat(fmt.Sprint(i), 30_000)))).is(201).body
		callers.Go(func() {
			for range 60 {
				if got, err := h.try("GET /api/v1/jobs/job/record", nil); err != nil || !bytes.Equal(got.body, want) {
					t.Errorf("org%d got %.80s, %v", i, got.body, err)
					return
				}
			}
		})
	}
	callers.Wait()
}
