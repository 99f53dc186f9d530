package verifier

import (
	"io"
	"math"
	"runtime/debug"
	"runtime/metrics"
)

const (
	leastMemoryLimit = 44 << 20
	pacedBytes       = 8 << 20
)

// A pacer sets the collector's pace while a file is read. Little stays live and each record leaves
// much garbage, so by default it would run all the time. So it would under a fixed limit, given enough hosts.
type pacer struct {
	io.Reader
	unpaced int
}

// Pace paces the collector until r ends.
func Pace(r io.Reader) io.Reader {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(leastMemoryLimit)
	return &pacer{Reader: r}
}

func (p *pacer) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.unpaced += n
	if p.unpaced >= pacedBytes {
		p.unpaced = 0
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetMemoryLimit(max(leastMemoryLimit, int64(live[0].Value.Uint64())*5/4))
	}
	if err != nil { // what the caller does next may keep more
		debug.SetGCPercent(30)
		debug.SetMemoryLimit(math.MaxInt64)
	}
	return n, err
}
