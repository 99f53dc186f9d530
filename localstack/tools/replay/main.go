// Command replay runs a repository's last commits as jobs, to show how often real work is found to change the suite.
//
//	go run ./localstack/tools/replay [-n COMMITS] BIN REPOSITORY GUARD
//
// BIN has countersign and countersign-local. Each first-parent commit is a job whose reviewed commit is its parent.
// The repository is only read, and its guard runs in the sandbox.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/countersign/countersign/localstack/internal/trial"
	"github.com/countersign/countersign/shared/record"
)

func main() {
	count := flag.Int("n", 50, "how many `COMMITS` to replay")
	flag.Parse()
	if flag.NArg() != 3 || *count < 1 {
		fmt.Fprintln(os.Stderr, "usage: replay [-n COMMITS] BIN REPOSITORY GUARD")
		os.Exit(2)
	}
	if err := replay(os.Stdout, flag.Arg(0), flag.Arg(1), flag.Arg(2), *count); err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func replay(out io.Writer, bin, repository, guard string, count int) error {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "replay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	host, err := trial.Start(scratch, filepath.Join(bin, "countersign-local"), trial.Toolchains(filepath.Join(bin, "countersign"))...)
	if err != nil {
		return err
	}
	defer host.Close()
	log, err := host.Shell(repository, `git log --first-parent --min-parents=1 --reverse -n "$1" --format='%h %s'`, strconv.Itoa(count))
	if err != nil {
		return fmt.Errorf("can't list the commits of %s: %w", repository, err)
	}
	totals := map[string]int{}
	for line := range strings.Lines(log) {
		commit, subject, _ := strings.Cut(strings.TrimSpace(line), " ")
		result, err := try(host, repository, filepath.Join(scratch, commit), commit, guard)
		if err != nil {
			return fmt.Errorf("commit %s: %w", commit, err)
		}
		totals[result.Verdict]++
		fmt.Fprintf(out, "%s %-9s %.60q %.200q\n", commit, result.Verdict, subject, strings.Join(result.SuiteFiles, " "))
	}
	fmt.Fprintf(out, "%d unchanged, %d held, %d changed, %d failed the guard\n",
		totals[record.SuiteUnchanged], totals[record.SuiteHeld], totals[record.SuiteChanged], totals[trial.Failed])
	return nil
}

// try clones the commit's parent into dir. The agent makes the work tree that of the commit.
func try(host *trial.Host, repository, dir, commit, guard string) (trial.Result, error) {
	defer os.RemoveAll(dir)
	const clone = `git clone -q --no-checkout . "$1"; cd "$1"; git checkout -q --detach "$2^"; git remote remove origin`
	if _, err := host.Shell(repository, clone, dir, commit); err != nil {
		return trial.Result{}, err
	}
	return host.Try(dir, commit, guard, "git read-tree -u --reset "+commit)
}
