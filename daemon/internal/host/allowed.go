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

// noteAllowed shows and logs new allow rules. They outlast the job, and the file doesn't say whether a person chose them.
func (g *jobGate) noteAllowed(path string, rules []string) {
	const most, longest = 20, 200
	var shown []string
	for _, rule := range rules[:min(len(rules), most)] {
		shown = append(shown, record.Clip(redact.String(rule), longest))
	}
	g.host.Notef("%q now lets the agent do more without asking, in later sessions too (%s): %s\nRemove any that you didn't choose",
		path, escape.Count(len(rules), "new rule"), escape.Line(strings.Join(shown, ", ")))
	e := operator()
	e.Action, e.Outcome = actionAllowed, audit.OK
	e.Detail = map[string]any{"job_id": g.jobID, "path": filepath.Join(g.top, path), "rules": shown, "rule_count": len(rules)}
	if _, err := g.host.AuditLog().Append(e); err != nil {
		g.host.Notef("the audit log didn't take these rules: %v", err)
	}
}
