package host

import (
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// actionAllowed records the rules that were added to a repository's personal settings while a job ran.
const actionAllowed = "integrity.rules.added"

// judgeAllowed shows and logs new allow rules, which would outlast the job. The file doesn't say whether a person chose them,
// so they stay only in a session, where somebody is asked. found says that the file was there before.
func (g *jobGate) judgeAllowed(path string, rules []string, found bool) (stay bool) {
	const most, longest = 20, 200
	var shown []string
	for _, rule := range rules[:min(len(rules), most)] {
		shown = append(shown, record.Clip(redact.String(rule), longest))
	}
	count, list := escape.Count(len(rules), "new rule"), escape.Line(strings.Join(shown, ", "))
	stay = !g.headless || !g.undo(path, found)
	if stay {
		g.host.Notef("%q now lets the agent do more without asking, in later sessions too (%s): %s\nRemove any that you didn't choose",
			path, count, list)
	} else {
		g.host.Notef("%q would have let the agent do more without asking, in later sessions too (%s): %s\n"+
			"It is as it was before the job, whose version is in %s", path, count, list, g.folder)
	}
	e := operator()
	e.Action, e.Outcome = actionAllowed, audit.OK
	e.Detail = map[string]any{"job_id": g.jobID, "path": filepath.Join(g.top, path), "rules": shown, "rule_count": len(rules), "undone": !stay}
	if _, err := g.host.AuditLog().Append(e); err != nil {
		g.host.Notef("the audit log didn't take these rules: %v", err)
	}
	return stay
}

// undo makes a file what the job found, and reports whether that worked.
func (g *jobGate) undo(path string, found bool) bool {
	restore := g.watch.Move
	if found {
		restore = g.watch.PutBack
	}
	_, err := restore(path, g.folder)
	if err != nil {
		g.host.Notef("can't put %q back: %v", path, err)
	}
	return err == nil
}
