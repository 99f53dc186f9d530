// Package console holds what every countersign command shares: its streams, its
// usage errors and its exit codes. It builds on every platform.
package console

import (
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// A Console is a command's streams. Results go to Stdout, progress to Stderr.
type Console struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// JSON is the --json flag.
	JSON bool
	// explain gives an error's exit code, and the user's next step or "".
	explain func(error) (code int, hint string)
	held    heldNotes
}

// New returns the console of this process.
func New(explain func(error) (code int, hint string)) *Console {
	return &Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, explain: explain}
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream io.Writer) bool {
	if o, ok := stream.(*outlet); ok {
		stream = o.file
	}
	f, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(f.Fd()))
}

// Notef writes a message to stderr, free of secrets and escaped. It ends with
// the hint of the first error among args that has one.
func (c *Console) Notef(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			if _, hint := c.explain(err); hint != "" {
				message += "\n" + hint
				break
			}
		}
	}
	line := "countersign: " + escape.Indented(redact.String(message), "  ") + "\n"
	if !c.held.add(line) {
		_, _ = io.WriteString(c.Stderr, line)
	}
}

// Report writes a result: v as one line of JSON under --json, or else text,
// which must be escaped already.
func (c *Console) Report(v any, text string) error {
	if c.JSON {
		line, err := json.Marshal(v, json.Deterministic(true))
		if err != nil {
			return err
		}
		text = string(escape.JSON(line))
	}
	_, err := fmt.Fprintln(c.Stdout, text)
	return err
}

// WriteRecord writes a record and a newline: the stored bytes or, to a terminal, the same value escaped.
func (c *Console) WriteRecord(stored []byte) error {
	if IsTerminal(c.Stdout) {
		stored = escape.JSON(stored)
	}
	_, err := fmt.Fprintf(c.Stdout, "%s\n", stored)
	return err
}

// Open opens a file argument, where "-" is stdin.
func (c *Console) Open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(c.Stdin), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", path)
	}
	return os.Open(path)
}
