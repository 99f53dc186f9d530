package session

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// A Run is a `countersign run` around an agent, whose process is this one.
type Run struct {
	// ID stands for the session of an agent that reports none.
	ID  string
	Top string
	// Take takes the work tree.
	Take func(context.Context) (git.Moment, error)
	// Transcript finds on the host the file that the agent names.
	Transcript func(path string) (agent.Transcript, bool)
	// Facts returns what only `run` knows of the turn that has just ended or, unless ended, of one that it may not live to see end:
	// the intent's source and submitter, the agent, the sandbox, the host's policy files, and the edits of those.
	// At a turn's end it is called before Take.
	Facts func(ctx context.Context, ended bool) record.Record
	// Usage, unless nil, returns what the output of an agent that has gone said that it used in all.
	Usage func() agent.Usage
}

// whole holds the one turn of a Run whose agent has reported none.
func (r Recorder) whole() folder { return r.folder("", r.Run.ID) }

// Begin comes before a Run's agent starts, and End when it has gone. If it reported no turn, all that it did is one.
func (r Recorder) Begin(ctx context.Context) error {
	c := r.newChange(ctx, r.whole())
	err := c.folder.update(ctx, func(s *session) {
		c.session = s
		c.apply(agent.Event{Kind: agent.TurnStarted, Session: r.Run.ID}, []string{r.Run.Top})
		s.Open.Whole = true
	})
	return errors.Join(err, c.failed)
}

// endWhole comes before each prompt. What changed before the first one is the agent's only if it called a tool.
func (r Recorder) endWhole(ctx context.Context) (due bool, err error) {
	if r.Run == nil || !r.whole().exists() {
		return false, nil
	}
	c := r.newChange(ctx, r.whole())
	err = c.folder.update(ctx, func(s *session) {
		c.session = s
		if s.Open != nil && c.folder.hasNotes(s.Open.ID) {
			c.end(record.TurnUnseen, true)
		}
		s.Open, s.Active, s.Turns = nil, false, 0
		due = len(s.Ended) > 0
	})
	return due, errors.Join(err, c.failed)
}

// End ends the sessions of a Run's agent. ending is the record's word for how a turn that is still open ended.
func (r Recorder) End(ctx context.Context, ending string) error {
	folders, err := r.folders()
	resting := lastToRest(folders)
	for _, f := range folders {
		c := r.newChange(ctx, f)
		unstored := f.update(ctx, func(s *session) {
			c.session = s
			if f.name == resting {
				c.openAfterwards()
			}
			if s.Open != nil && s.Open.Whole && r.Run.Usage != nil {
				s.Open.Usage = new(r.Run.Usage())
			}
			if s.Open != nil && (s.Open.Afterwards || !s.Open.Whole && ending == record.TurnFinished) { // the agent would have said so
				c.close(record.TurnUnseen, true)
			}
			c.close(ending, true)
		})
		err = errors.Join(err, unstored, c.failed)
	}
	return err
}

// lastToRest names the session that was at work last, unless one is in a turn.
func lastToRest(folders []folder) (name string) {
	var latest time.Time
	for _, f := range folders {
		switch s := f.peek(); {
		case s == nil || !s.Active:
		case s.Open != nil:
			return ""
		case f.touched().After(latest):
			latest, name = f.touched(), f.name
		}
	}
	return name
}

// openAfterwards covers what has changed since the last turn, since no later record will show it.
func (c *change) openAfterwards() {
	if c.Open != nil || c.Last.Tree == "" || c.take(c.Top).Tree == c.Last.Tree {
		return
	}
	c.open(agent.Event{})
	c.Open.Trees, c.Open.Loose, c.Open.Afterwards = []tree{{Top: c.Top, Before: c.Last}}, true, true
	clear(c.taken)
}

// Place returns the session and turn that a Run's agent is at.
func (r Recorder) Place() record.Session {
	place := record.Session{ID: record.Known(r.Run.ID), Turn: record.Known[int64](1)}
	folders, _ := r.folders()
	var latest time.Time
	for _, f := range folders {
		if s, touched := f.glance(), f.touched(); s != nil && s.Active && touched.After(latest) {
			latest, place = touched, record.Session{ID: record.Known(s.ID), Turn: record.Known(s.Turns)}
		}
	}
	return place
}

// folders returns those of a Run's sessions.
func (r Recorder) folders() (own []folder, err error) {
	all, err := liveFolders(r.Home)
	for _, f := range all {
		if strings.HasSuffix(f.name, "."+digest(r.Run.ID)) {
			own = append(own, f)
		}
	}
	return own, err
}

// facts are kept as text, which the hook before each tool needn't decode. A plain session has none.
func (c *change) facts(ended bool) jsontext.Value {
	if c.Run == nil {
		return nil
	}
	text, err := json.Marshal(c.Run.Facts(c.ctx, ended), anyText)
	if err != nil {
		c.failed = errors.Join(c.failed, err)
		return jsontext.Value("{}")
	}
	return text
}
