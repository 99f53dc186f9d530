package verifier

import (
	"io"
	"math"
	"runtime/debug"
	"runtime/metrics"
)

const pacedBytes = 8 << 20

// Room is the memory that a command gives the collector.
type Room struct {
	// Reading is the least limit, in bytes, while the file is read.
	Reading int64
	// After is the percentage by which the heap may grow from then on.
	After int
}

// A pacer sets the collector's pace while a file is read. Little stays live and each record leaves
// much garbage, so by default it would run all the time. So it would under a fixed limit, given enough hosts.
type pacer struct {
	io.Reader
	room    Room
	unpaced int
}

// Pace paces the collector until r ends.
func Pace(r io.Reader, room Room) io.Reader {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(room.Reading)
	return &pacer{Reader: r, room: room}
}

func (p *pacer) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	p.unpaced += n
	if p.unpaced >= pacedBytes {
		p.unpaced = 0
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		debug.SetMemoryLimit(max(p.room.Reading, int64(live[0].Value.Uint64())*5/4))
	}
	if err != nil { // what the caller does next may keep more
		debug.SetGCPercent(p.room.After)
		debug.SetMemoryLimit(math.MaxInt64)
	}
	return n, err
}
