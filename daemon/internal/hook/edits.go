package hook

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
)

// ActionAsked is the audit event of a call that the hook left to the person at the prompt.
const ActionAsked = "integrity.write.asked"

// maxAsked is the most files that one question names.
const maxAsked = 10

// An edit is a change to one of a repository's policy files.
type edit struct {
	File    policy.RepoFile `json:"file"`
	Command string          `json:"command,omitzero"`
}

// A question has an agent ask its person whether a call may go on.
type question struct {
	agent   *agent.Agent // nil if nobody can be asked
	payload []byte
	stdout  io.Writer
}

func (q question) isPossible() bool {
	return q.agent != nil && q.agent.WillAsk(func(into any) error { return decode(q.payload, into) }, os.Getenv)
}

// refuseEdits returns the refusal of the first edit about which the person can't be asked, or nil.
func refuseEdits(ctx context.Context, q question, edits []edit) *refusal {
	if len(edits) == 0 {
		return nil
	}
	possible := q.isPossible() && len(pathsOf(edits)) <= maxAsked
	for _, e := range edits {
		// One yes to a settings file could switch off every later question, and the recording.
		if !possible || e.File.Kind == repopolicy.Settings || !isKept(ctx, e.File) {
			return refusalOf(e.File.Refusal(), e.Command)
		}
	}
	return nil
}

// isKept reports whether git would show a reviewer the change. What git can't tell is not kept.
func isKept(ctx context.Context, file policy.RepoFile) bool {
	if repopolicy.WhyNotKept(file.Top, file.Path) != "" {
		return false
	}
	path, _ := fspath.Rel(file.Path, file.Top)
	ignored, err := git.Ignores(ctx, file.Top, path)
	return err == nil && !ignored
}

func pathsOf(edits []edit) (paths []string) {
	for _, e := range edits {
		paths = append(paths, e.File.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// askPerson logs the question and hands it to the agent. If either fails, the call must be refused.
func (j *judge) askPerson(r request, edits []edit) error {
	if len(edits) == 0 {
		return nil
	}
	paths := pathsOf(edits)
	detail := map[string]any{"tool": excerpt(r.Tool), "paths": paths}
	if edits[0].Command != "" {
		detail["command"] = edits[0].Command
	}
	if err := j.logAs(r.Agent, ActionAsked, audit.OK, detail); err != nil {
		return fmt.Errorf("it changes a policy file, and the audit log didn't take the question: %w", err)
	}
	text := "Countersign: this changes the rules that agents follow here (" + escape.Line(strings.Join(paths, ", ")) + ")."
	if slices.ContainsFunc(edits, func(e edit) bool { return e.File.Kind == repopolicy.Skill }) {
		text += " A skill, command or subagent can also run programs, so read the change."
	}
	text += " Allow it only if you asked for that."
	return json.MarshalWrite(r.question.stdout, r.question.agent.Question(excerpt(text)), json.Deterministic(true))
}
