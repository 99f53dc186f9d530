package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"github.com/countersign/countersign/daemon/harmless"
	"github.com/countersign/countersign/daemon/redact"
)

// An app is what every command shares. Results go to stdout, progress to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// json is the --json flag.
	json bool
}

// notef writes a message to stderr, free of secrets and harmless.
func (a *app) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(a.stderr, "countersign:", harmless.Indented(redact.String(fmt.Sprintf(format, args...)), "  "))
}

// report writes a result: v as one line of JSON under --json, or else text,
// which must be harmless already.
func (a *app) report(v any, text string) error {
	if a.json {
		line, err := json.Marshal(v, json.Deterministic(true))
		if err != nil {
			return err
		}
		text = string(harmless.JSON(line))
	}
	_, err := fmt.Fprintln(a.stdout, text)
	return err
}

// recordWriter returns a function that writes a record and a newline to w: the
// stored bytes, unless stdout is a terminal, which gets the same value made harmless.
func (a *app) recordWriter(w io.Writer) func([]byte) error {
	f, isFile := a.stdout.(*os.File)
	terminal := isFile && term.IsTerminal(int(f.Fd()))
	return func(stored []byte) error {
		if terminal {
			stored = harmless.JSON(stored)
		}
		_, err := fmt.Fprintf(w, "%s\n", stored)
		return err
	}
}

// open opens a file argument, where "-" is stdin.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", path)
	}
	return os.Open(path)
}

// count writes "1 record" or "2 records".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
