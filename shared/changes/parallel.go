package changes

import (
	"iter"
	"runtime"
	"slices"
	"sync"
)

// mapped yields what work makes of each item, in order. It works on all cores a batch at a time, and never while it yields.
func mapped[T, R any](items []T, work func(T) R) iter.Seq[R] {
	const batchSize = 512
	return func(yield func(R) bool) {
		workers := runtime.GOMAXPROCS(0)
		for batch := range slices.Chunk(items, batchSize) {
			results := make([]R, len(batch))
			var group sync.WaitGroup
			for w := range workers {
				group.Go(func() {
					for i := w; i < len(batch); i += workers {
						results[i] = work(batch[i])
					}
				})
			}
			group.Wait()
			for _, result := range results {
				if !yield(result) {
					return
				}
			}
		}
	}
}
