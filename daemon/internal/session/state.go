package session

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// outside is what lies outside the state machine. Tests put a model in its place.
type outside struct {
	take         func(context.Context, state.Home, string) (git.Moment, error)
	between      func(context.Context, state.Home, string, git.Moment, git.Moment) (record.Subject, error)
	write        func(path string, data []byte) error
	changeTime   func(top, path string) (changed time.Time, exact bool)
	birthTime    func(path string) time.Time
	agentProcess func() process
	isRunning    func(process) (running, known bool)
}

var system = outside{
	take: git.TakeMoment, between: job.Between, write: durable.WriteFile, changeTime: fspath.ChangeTime,
	birthTime: fspath.BirthTime, agentProcess: agentProcess, isRunning: isRunning,
}

// A session is where one stands.
type session struct {
	Agent string `json:"agent"`
	ID    string `json:"id"`
	// Org is the host's when the latest turn began.
	Org string `json:"org"`
	// Process is the agent's or, if there is one, its Run's.
	Process process `json:"process"`
	// Active is set from a turn's start until the agent quits.
	Active bool `json:"active,omitzero"`
	// Hooked is unset while only the hook before a tool has been heard from. That may be the only one installed.
	Hooked bool `json:"hooked,omitzero"`
	// Away is set while the agent works in a repository that isn't recorded.
	Away       bool             `json:"away,omitzero"`
	Transcript agent.Transcript `json:"transcript,omitzero"`

	// Turns counts them. The members below it are the latest one's.
	Turns  int64          `json:"turns"`
	Prompt string         `json:"prompt,omitzero"`
	Top    string         `json:"top,omitzero"`
	Last   git.Moment     `json:"last,omitzero"`
	Facts  jsontext.Value `json:"facts,omitzero"`

	Open *turn `json:"open,omitzero"`
	// Ended have no record yet, oldest first. Only [Settle] takes one off, and only it writes Carried.
	Ended   []turn  `json:"ended,omitzero"`
	Carried carried `json:"carried,omitzero"`
}

// A turn is the work from a prompt to its end, or a further part of that work.
type turn struct {
	// ID is the job id of its record.
	ID     string    `json:"id"`
	Number int64     `json:"number"`
	Org    string    `json:"org,omitzero"`
	Prompt string    `json:"prompt,omitzero"`
	Model  string    `json:"model,omitzero"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended,omitzero"`
	Ending string    `json:"ending,omitzero"`
	Trees  []tree    `json:"trees"`
	// Facts is the record from [Run.Facts].
	Facts jsontext.Value `json:"facts,omitzero"`

	// The transcript is read up to To: from From if Afresh, and otherwise from where the turn before stopped. If Away, it isn't read.
	Transcript agent.Transcript `json:"transcript,omitzero"`
	From       *agent.Mark      `json:"from,omitzero"`
	To         *agent.Mark      `json:"to,omitzero"`
	Afresh     bool             `json:"afresh,omitzero"`
	Away       bool             `json:"away,omitzero"`

	// Late: the trees were taken some time after the agent stopped. Loose: the turn includes a time when it was not at work.
	Late  bool `json:"late,omitzero"`
	Loose bool `json:"loose,omitzero"`
	// Background is the work of a subagent that outlived its turn.
	Background bool `json:"background,omitzero"`
	// Whole is all that a Run's agent did. Bare is no work, only the session's end.
	Whole bool `json:"whole,omitzero"`
	Bare  bool `json:"bare,omitzero"`
	// Usage is a Whole turn's. Afterwards is the time from a Run's last turn to its end.
	Usage      *agent.Usage `json:"usage,omitzero"`
	Afterwards bool         `json:"afterwards,omitzero"`
	// Last is the session's, and Said is set if that end was seen.
	Last bool `json:"last,omitzero"`
	Said bool `json:"said,omitzero"`
	// Tries counts the failures to make its record.
	Tries int `json:"tries,omitzero"`
}

// A tree is a work tree that a turn was in.
type tree struct {
	Top    string     `json:"top"`
	Before git.Moment `json:"before,omitzero"`
	After  git.Moment `json:"after,omitzero"`
	// Personal is taken for a plain session only: a Run watches those files itself.
	Personal Personal `json:"personal,omitzero"`
}

// Personal has a work tree's personal settings as a turn found and left them. Git's trees lack them, and agents save choices there.
type Personal struct {
	Before map[string]members.Glimpse `json:"before,omitzero"`
	After  map[string]members.Glimpse `json:"after,omitzero"`
}

// Changed reports whether more than preferences differ in the file at path.
func (p Personal) Changed(path string) bool { return p.Before[path].Members != p.After[path].Members }

func (t *turn) changedPersonal(top string) bool {
	p := t.tree(top).Personal
	return slices.ContainsFunc(slices.Collect(maps.Keys(p.Before)), p.Changed)
}

func (t *turn) tree(top string) *tree {
	i := slices.IndexFunc(t.Trees, func(w tree) bool { return w.Top == top })
	if i < 0 {
		return nil
	}
	return &t.Trees[i]
}

// turns returns those that have no record yet, the open one last.
func (s *session) turns() []turn {
	if s.Open == nil {
		return s.Ended
	}
	return append(slices.Clip(s.Ended), *s.Open)
}

// outline has what each tool call needs to know, in a size that doesn't grow with prompts, refs or turns that wait.
func (s *session) outline() *session {
	o := &session{ID: s.ID, Org: s.Org, Process: s.Process, Active: s.Active, Hooked: s.Hooked, Away: s.Away, Turns: s.Turns, Top: s.Top}
	if len(s.Ended) > 0 {
		o.Ended = []turn{{ID: s.Ended[0].ID, Began: s.Ended[0].Began}}
	}
	if s.Open != nil {
		o.Open = &turn{ID: s.Open.ID, Began: s.Open.Began}
		for _, tr := range s.Open.Trees {
			o.Open.Trees = append(o.Open.Trees, tree{Top: tr.Top})
		}
	}
	return o
}

// carried is what settled turns leave for the next one.
type carried struct {
	// Mark is where the reading of the transcript stopped.
	Mark    *agent.Mark `json:"mark,omitzero"`
	Version string      `json:"version,omitzero"`
	// Legible is set once the transcript has shown tokens, since the agent started.
	Legible bool `json:"legible,omitzero"`
	// Counted is the latest turn that is in a record or in a count. WasQuiet says that this count is Quiet.
	Counted  int64 `json:"counted,omitzero"`
	WasQuiet bool  `json:"was_quiet,omitzero"`

	// The rest is of the turns since the last record.
	Quiet  int64        `json:"quiet,omitzero"`
	Missed int64        `json:"missed,omitzero"`
	Usage  *agent.Usage `json:"usage,omitzero"`
	Notes  []string     `json:"notes,omitzero"`
	// Hosts are the first that they asked for, and MoreHosts counts the rest.
	Hosts     []record.NetworkHost `json:"hosts,omitzero"`
	MoreHosts int64                `json:"more_hosts,omitzero"`
}

func newID(now time.Time) string {
	return "turn-" + now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:10])
}

// A Failure is something that went wrong with one turn.
type Failure struct {
	Session string
	Turn    int64
	What    string
	Err     error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("turn %d of session %s: %s: %v", f.Turn, f.Session, f.What, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }
