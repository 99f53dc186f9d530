package audit_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/daemon/internal/audit"
)

var benchEvent = audit.Event{Identity: "agent", Action: "tool.call", Outcome: audit.OK, Source: "bench",
	Detail: map[string]string{"command": strings.Repeat("go test ", 12)}}

func BenchmarkAppend(b *testing.B) {
	b.Run("baseline, write and sync", func(b *testing.B) {
		f, err := os.Create(filepath.Join(b.TempDir(), "f"))
		if err != nil {
			b.Fatal(err)
		}
		defer f.Close()
		for line := make([]byte, 400); b.Loop(); {
			if _, err := f.Write(line); err != nil || f.Sync() != nil {
				b.Fatal(err)
			}
		}
	})
	for name, n := range map[string]int{"1 caller": 1, "64 callers": 64} {
		b.Run(name, func(b *testing.B) {
			log := audit.Open(b.TempDir())
			var done atomic.Int64
			var callers sync.WaitGroup
			for range n {
				callers.Go(func() {
					for done.Add(1) <= int64(b.N) {
						if _, err := log.Append(benchEvent); err != nil {
							b.Error(err)
						}
					}
				})
			}
			callers.Wait()
		})
	}
}
