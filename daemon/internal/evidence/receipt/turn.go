package receipt

import (
	"fmt"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

// turnEndings word the ways in which a turn doesn't finish.
var turnEndings = map[string]string{
	record.TurnInterrupted: "it was interrupted",
	record.TurnFailed:      "the agent ended it with an error",
	record.TurnUnseen:      "the agent reported no end to it, so the tree was taken later",
}

func turnFindings(r record.Record) []string {
	session := r.Execution.Session.Or(record.Session{})
	findings := []string{"a turn of an agent's session, in which no test is run"}
	if record.Is(r.Execution.ObservedBy, record.ObservedByHook) {
		findings = append(findings, "the agent's own hooks reported it")
	}
	if ending := turnEndings[session.Ending.String()]; ending != "" {
		findings = append(findings, ending)
	}
	if missed := session.MissedTurns.Or(0); missed > 0 {
		findings = append(findings, escape.Count(int(missed), "earlier turn")+" could NOT be recorded")
	}
	return findings
}

// Title names a job in a list: by its task or, if the record doesn't hold the text, by its agent, branch and files.
func Title(r record.Record) string {
	if !r.IsTurn() || r.Intent.Task.IsKnown() && !r.Intent.HasTaskDigest() {
		return r.Intent.Task.String()
	}
	title := r.Execution.Agent.Or(record.Agent{}).Name.Or("an agent") + after(" on ", r.Subject.Ref) + ": "
	files := r.Subject.FilesTouched.Or(nil)
	count := max(len(files), int(r.Subject.FilesTouchedCount.Or(0)))
	switch {
	case count == 0 && r.Subject.FilesTouchedCount.IsKnown():
		return title + "no change"
	case count == 0:
		return title + "changes unknown"
	case len(files) == 0:
		return title + escape.Count(count, "file")
	}
	return title + names(files, count)
}

func taskOf(r record.Record) string {
	if !r.Intent.HasTaskDigest() {
		return short(oneLine(r.Intent.Task.Or("")))
	}
	return "kept on the host; the record has its digest"
}

func sessionOf(r record.Record) string {
	s, known := r.Execution.Session.Get()
	if !known {
		return ""
	}
	var turn, quiet, last, cost string
	if s.Turn.IsKnown() {
		turn = "turn " + s.Turn.String()
	}
	if n := s.QuietTurns.Or(0); n > 0 {
		quiet = "with " + escape.Count(int(n), "turn") + " that changed nothing"
	}
	if s.Last.Or(false) {
		last = "then the agent quit"
	}
	if s.CostUSD.IsKnown() {
		cost = costOf([]record.Worker{{CostUSD: s.CostUSD}}) + " for the whole session"
	}
	return joined(after("", s.ID), turn, quiet, last, cost)
}

// tokensOf is for a turn, which has no cost of its own.
func tokensOf(r record.Record) string {
	if !r.IsTurn() {
		return ""
	}
	w := r.Execution.Workers.Or(nil)[0]
	if !w.InputTokens.IsKnown() || !w.OutputTokens.IsKnown() {
		return ""
	}
	return fmt.Sprintf("%s tokens in and %s out", w.InputTokens, w.OutputTokens)
}

func trailOf(r record.Record) string {
	trail := r.Execution.Trail.Or(record.Trail{})
	calls, known := trail.Calls.Get()
	if !known {
		return ""
	}
	var refused string
	if n := trail.Refused.Or(0); n > 0 {
		refused = fmt.Sprint(n, " refused")
	}
	return joined(escape.Count(int(calls), "tool call"), refused)
}

func uncertain(subject record.Subject) string {
	var paths []string
	for _, c := range subject.Changes.Or(nil) {
		if c.Uncertain.Or(false) {
			paths = append(paths, c.Path)
		}
	}
	return counted(record.Known(paths), record.Count{}, "that someone else may have changed")
}
