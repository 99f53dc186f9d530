package integrity

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

// The kinds of Problem.
const (
	KindChanged       = "changed"
	KindLineEndings   = "line-endings"
	KindMissing       = "missing"
	KindNotRegular    = "not-regular"
	KindUnreadable    = "unreadable"
	KindRegistry      = "registry"
	KindLog           = "audit-log" // it can't be read, so it can't vouch for the registry
	KindKey           = "key"
	KindUninitialised = "uninitialised" // integrity.paths is set, and init was never run
	KindSettings      = "settings"      // there is no registry, and the settings can't be read
)

// A Problem is one reason why the gate fails.
type Problem struct {
	Path  string `json:"path"`
	Kind  string `json:"kind"`
	Cause string `json:"cause"`
}

// Error returns the problem on one line that is safe to print.
func (p Problem) Error() string { return escape.Line(p.Path + ": " + p.Cause) }

// remedy returns the operator's next step, if there is a usual one.
func (p Problem) remedy() string {
	switch p.Kind {
	case KindChanged, KindLineEndings, KindMissing, KindNotRegular, KindUnreadable:
		return "Restore each file, or accept it with `countersign integrity update [--remove] PATH`"
	case KindRegistry, KindKey:
		return "Restore the registry and its key, or review the policy files and run `countersign integrity init --force`"
	case KindLog:
		return "Make the audit log's folder and files readable again"
	case KindUninitialised:
		return "Review the policy files, then run `countersign integrity init`"
	}
	return ""
}

// A Result is the gate's verdict.
type Result struct {
	// State is record.IntegrityOK, IntegrityFailed, IntegrityUnconfigured or,
	// for a failure under KOLO_INTEGRITY=warn, IntegrityWarn.
	State    string
	Problems []Problem
	// Files are the registered files as found now, by absolute path. One that
	// couldn't be hashed is left out, and has a Problem.
	Files []record.PolicyFile
	// Registry is nil unless it is authentic.
	Registry *Registry
	// Differences say more of the problems that are in settings files. Their values are for the operator's eyes.
	Differences []FileDifference

	dirs []string // the real paths of [Options.Dirs]
}

// Add records problems, and sets the state that follows from them.
func (r *Result) Add(problems ...Problem) {
	if len(problems) == 0 {
		return
	}
	r.Problems, r.State = append(r.Problems, problems...), record.IntegrityFailed
	if os.Getenv("KOLO_INTEGRITY") == "warn" {
		r.State = record.IntegrityWarn
	}
}

// Err names every problem and what to do next. It is nil when there are none.
func (r Result) Err() error {
	if len(r.Problems) == 0 {
		return nil
	}
	lines := []string{"the integrity check failed:"}
	var remedies []string
	for _, p := range r.Problems {
		lines = append(lines, p.Error())
		if remedy := p.remedy(); remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	return errors.New(strings.Join(append(lines, remedies...), "\n"))
}
