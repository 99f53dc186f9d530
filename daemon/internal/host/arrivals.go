package host

import (
	"io"
	"time"
)

// lull is how long reports may gather, so that a burst of them shares the disk's waits and one request.
const lull = 100 * time.Millisecond

// arrivals is an input that may stay open for long. Once it is interrupted it reads
// no more and ends as a file does, so that what was read before is still taken.
type arrivals struct {
	input       io.Reader
	interrupted <-chan struct{}
	// catchUp is called while a Read waits, a lull after something arrived.
	catchUp func()

	due <-chan time.Time
	buf []byte
	cut bool
}

type arrival struct {
	n   int
	err error
}

func (a *arrivals) Read(p []byte) (int, error) {
	select {
	case <-a.interrupted:
		a.cut = true
		return 0, io.EOF
	default:
	}
	if a.buf == nil {
		a.buf = make([]byte, 64<<10)
	}
	done := make(chan arrival, 1)
	go func(buf []byte) {
		n, err := a.input.Read(buf)
		done <- arrival{n, err}
	}(a.buf[:min(len(p), len(a.buf))])
	var last <-chan time.Time
	for interrupted := a.interrupted; ; {
		select {
		case got := <-done:
			if a.due == nil {
				a.due = time.After(lull)
			}
			return copy(p, a.buf[:got.n]), got.err
		case <-a.due:
			a.due = nil
			a.catchUp()
		case <-interrupted: // the read may have taken something just now
			interrupted, last = nil, time.After(lull)
		case <-last:
			a.cut = true
			return 0, io.EOF
		}
	}
}
