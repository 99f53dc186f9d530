package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

// A stream is how far an agent's stdout is a stream of JSON, one value a line.
type stream int

const (
	noStream stream = iota
	// oneWay is often kept by a script, which takes the job id from the last line.
	oneWay
	// twoWay is a conversation with a program, which would choke on any line of ours.
	twoWay
)

// streamOf goes by the agent's flags, within a script too.
func streamOf(argv []string) stream {
	command := strings.Join(argv, " ")
	hasOwnFlag := func(a *agent.Agent) bool {
		return a.StreamFlag != "" && regexp.MustCompile(`\b`+a.Name+`\b.* `+a.StreamFlag+`\b`).MatchString(command)
	}
	switch {
	case regexp.MustCompile(`--input-format[= ]+stream-json\b`).MatchString(command):
		return twoWay
	case regexp.MustCompile(`(--output-format|\s-o)[= ]+stream-json\b`).MatchString(command), slices.ContainsFunc(agent.All, hasOwnFlag):
		return oneWay
	}
	return noStream
}

// reportRun prints a job's receipt and then its id. Beside a result, err is about sending its record.
func (a *app) reportRun(run *host.RunResult, err error, stdout stream) error {
	if unsaved, ok := errors.AsType[*host.UnsavedError](err); ok {
		fmt.Fprintf(a.Stderr, "%s\n", escape.JSON(unsaved.Attestation))
	}
	if run == nil {
		return err
	}
	text := evidence.RunReceipt(run)
	if run.URL != "" {
		text += "\n  Dashboard    " + escape.Line(run.URL)
	}
	if err != nil {
		// Said now, so that the id is also last where both streams are shown together.
		a.Notef("%v", verifier.Pinned.Attach(err))
		err = console.Said(err)
	} else if !run.Passed || run.Stuck() {
		err = errFailed
	}
	r := run.Record
	if record.Is(r.Execution.Host.Integrity, record.IntegrityFailed) {
		err = console.Said(errors.Join(err, errPolicyChanged))
	}
	switch {
	case a.JSON || stdout == noStream:
		return cmp.Or(err, a.Report(run.Summary(), text+"\n"+r.JobID))
	case stdout == oneWay:
		fmt.Fprintln(a.Stderr, text)
		return cmp.Or(err, a.Report(nil, r.JobID))
	}
	fmt.Fprintln(a.Stderr, text+"\n"+r.JobID)
	return err
}
