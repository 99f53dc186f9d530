package console

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// maxHeld is how many of the latest notes are kept.
const maxHeld = 40

// heldNotes wait while another program has the screen.
type heldNotes struct {
	mu      sync.Mutex
	holding bool
	lines   []string
	dropped int
}

// add reports whether it took the line.
func (h *heldNotes) add(line string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holding && !slices.Contains(h.lines, line) {
		h.lines = append(h.lines, line)
	}
	if len(h.lines) > maxHeld {
		h.lines, h.dropped = h.lines[1:], h.dropped+1
	}
	return h.holding
}

// HoldNotes keeps [Console.Notef] off the screen until release is called, which shows what it was told meanwhile.
func (c *Console) HoldNotes() (release func()) {
	h := &c.held
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holding = true
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.dropped > 0 {
			fmt.Fprintf(c.Stderr, "countersign: left out %s\n", escape.Count(h.dropped, "earlier note"))
		}
		_, _ = io.WriteString(c.Stderr, strings.Join(h.lines, ""))
		h.holding, h.lines, h.dropped = false, nil, 0
	}
}

// HoldsNotes reports whether another program has the screen.
func (c *Console) HoldsNotes() bool {
	c.held.mu.Lock()
	defer c.held.mu.Unlock()
	return c.held.holding
}

// Alertf is [Console.Notef] for what can't wait until the screen is free. The program that has it may draw over
// the text, so on a terminal the bell rings, and the note is shown again at the end.
func (c *Console) Alertf(format string, args ...any) {
	line := "countersign: " + escape.Indented(redact.String(fmt.Sprintf(format, args...)), "  ") + "\n"
	if IsTerminal(c.Stderr) && c.held.add(line) {
		line = strings.ReplaceAll("\a\n"+line, "\n", "\r\n") // the terminal may be raw
	}
	_, _ = io.WriteString(c.Stderr, line)
}
