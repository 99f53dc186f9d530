// Command skips reads a test run on stdin and lists the tests that skipped. Where CI is set, a skip fails the run.
//
//	go test -json ./... | skips [EXPECTED...]
//
// It prints what go test would have printed without -json. Other text passes through, and the count of skips that
// `node --test` gives is read from it. Each EXPECTED is a regular expression for whole names, PACKAGE.TEST, that may skip.
package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

func main() {
	if err := run(os.Stdin, os.Stdout, os.Args[1:], os.Getenv("CI") != ""); err != nil {
		fmt.Fprintln(os.Stderr, "skips:", err)
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer, expected []string, inCI bool) error {
	isExpected, err := regexp.Compile("^(" + strings.Join(expected, "|") + ")$")
	if err != nil {
		return err
	}
	skips, err := read(in, out)
	if err != nil {
		return err
	}
	unexpected := 0
	for _, s := range skips {
		label := "skipped, as expected"
		if !isExpected.MatchString(s.name) {
			label = "SKIPPED"
			unexpected++
		}
		fmt.Fprintf(out, "%s: %s: %s\n", label, s.name, s.reason)
	}
	if inCI && unexpected > 0 {
		return fmt.Errorf("%d skipped, which fails a run in CI; give this machine what is missing", unexpected)
	}
	return nil
}
