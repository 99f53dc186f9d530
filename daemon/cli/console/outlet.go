package console

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// lastWait is how long a write may take once the command has been told to end.
const lastWait = time.Second

var errStalled = errors.New("the output's reader has stopped reading")

// StopWaitingAt keeps a reader that has stalled from holding the command up once over is closed.
// Until then a write waits for its reader, who may be a person at a pager.
func (c *Console) StopWaitingAt(over <-chan struct{}) {
	for _, stream := range []*io.Writer{&c.Stdout, &c.Stderr} {
		if file, ok := (*stream).(*os.File); ok {
			*stream = &outlet{file: file, over: over}
		}
	}
}

// An outlet is a stream whose writes can be given up. The file can't be made
// non-blocking instead, since the shell and its other programs share that setting.
type outlet struct {
	file *os.File
	over <-chan struct{}

	mu      sync.Mutex
	stalled bool
}

// File is for asking whether the stream is a terminal.
func (o *outlet) File() *os.File { return o.file }

func (o *outlet) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stalled {
		return 0, errStalled
	}
	var n int
	done := make(chan error, 1)
	go func(p []byte) {
		var err error
		n, err = o.file.Write(p)
		done <- err
	}(bytes.Clone(p))
	var late <-chan time.Time
	for over := o.over; ; {
		select {
		case err := <-done:
			return n, err
		case <-over:
			over, late = nil, time.After(lastWait)
		case <-late:
			o.stalled = true
			return 0, errStalled
		}
	}
}
