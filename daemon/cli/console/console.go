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
	// Remedy, unless nil, gives the next step after an error, or "".
	Remedy func(error) string
}

// New returns the console of this process.
func New() *Console { return &Console{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr} }

// Notef writes a message to stderr, free of secrets and harmless. It ends with
// the remedy of the first error among args that has one.
func (c *Console) Notef(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	for _, arg := range args {
		if err, ok := arg.(error); ok && c.Remedy != nil && c.Remedy(err) != "" {
			message += "\n" + c.Remedy(err)
			break
		}
	}
	_, _ = fmt.Fprintln(c.Stderr, "countersign:", escape.Indented(redact.String(message), "  "))
}

// Report writes a result: v as one line of JSON under --json, or else text,
// which must be harmless already.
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

// RecordWriter returns a function that writes a record and a newline to w: the
// stored bytes, unless stdout is a terminal, which gets the same value made harmless.
func (c *Console) RecordWriter(w io.Writer) func([]byte) error {
	f, isFile := c.Stdout.(*os.File)
	terminal := isFile && term.IsTerminal(int(f.Fd()))
	return func(stored []byte) error {
		if terminal {
			stored = escape.JSON(stored)
		}
		_, err := fmt.Fprintf(w, "%s\n", stored)
		return err
	}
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
