package main

import (
	"bufio"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const module = "github.com/countersign/countersign/"

type skip struct{ name, reason string }

// An event is a line of `go test -json`.
type event struct {
	Action, Package, Test, Output string
}

var (
	nodeSkips = regexp.MustCompile(`^ℹ (skipped|todo) [1-9]\d*`)
	// A test that runs others in a second process logs their output, with an indent.
	loggedSkip = regexp.MustCompile(`^\s+--- SKIP: (\S+)`)
)

// A reader holds back the output of each test until it is known to have failed.
type reader struct {
	out   io.Writer
	held  map[string][]string
	skips []skip
}

func read(in io.Reader, out io.Writer) ([]skip, error) {
	r := reader{out: out, held: map[string][]string{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) == nil && e.Action != "" {
			r.take(e)
			continue
		}
		r.print(lines.Text() + "\n")
		if count := nodeSkips.FindString(lines.Text()); count != "" {
			r.skips = append(r.skips, skip{"node --test", count})
		}
	}
	return r.skips, lines.Err()
}

func (r *reader) take(e event) {
	name := strings.TrimPrefix(e.Package, module) + "." + e.Test
	switch {
	case e.Test == "":
		r.takeFromPackage(name, e.Output)
	case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
		r.held[name] = append(r.held[name], e.Output)
		if logged := loggedSkip.FindStringSubmatch(e.Output); logged != nil {
			r.skips = append(r.skips, skip{name + "/" + logged[1], "in a second process; go test -v says why"})
		}
	case e.Action == "fail":
		r.release(name)
	case e.Action == "skip":
		r.skips = append(r.skips, skip{name, lastLogged(r.held[name])})
		delete(r.held, name)
	case e.Action == "pass":
		delete(r.held, name)
	}
}

func (r *reader) takeFromPackage(prefix, output string) {
	if strings.HasPrefix(output, "FAIL") {
		// After a panic or a timeout, the tests that were running have no verdict of their own.
		for _, name := range slices.Sorted(maps.Keys(r.held)) {
			if strings.HasPrefix(name, prefix) {
				r.release(name)
			}
		}
	}
	if output != "PASS\n" {
		r.print(output)
	}
}

func (r *reader) release(name string) {
	r.print(strings.Join(r.held[name], ""))
	delete(r.held, name)
}

func (r *reader) print(text string) {
	_, _ = io.WriteString(r.out, text) // the verdict doesn't depend on it
}

func lastLogged(output []string) string {
	for _, line := range slices.Backward(output) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--- SKIP") {
			return line
		}
	}
	return "no reason given"
}
