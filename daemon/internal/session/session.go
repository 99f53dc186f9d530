// Package session follows an interactive agent by its events, and makes a record of each turn that changed the tree.
//
// The agent waits while [Recorder.Observe] runs, so that only takes what can't be had later, and stores it. [Settle] does the rest.
//
//	live/<session>/session.jsonl where a session stands: its open turn, and the ended ones that have no record yet
//	live/<session>/<turn>.notes  a turn's tool calls
//	spans/<tree>.<turn or job>   when it was at work and what it wrote, for as long as another may overlap it
//	missed/<tree>.<time>         an event that could not be stored
//	past/<session>               the number of a finished session's turns, in case it is resumed
//
// Each step is one write of session.jsonl, so a crash leaves a session before that step or after it.
package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A Recorder takes in the events of sessions.
type Recorder struct {
	Home state.Home
	// Run is nil for an agent that a person started themselves.
	Run *Run
}

// Observe takes in one event, and reports whether there is now something for [Settle] to do.
func (r Recorder) Observe(ctx context.Context, e agent.Event) (due bool, err error) {
	isTool := e.Kind == agent.ToolStarted || e.Kind == agent.ToolEnded
	if r.Run != nil {
		e.Session = cmp.Or(e.Session, r.Run.ID)
	}
	if e.Session == "" || e.Subagent != "" && !isTool && e.Kind != agent.SubagentEnded {
		return false, nil
	}
	e.Session, e.Model = record.Clip(e.Session, record.MaxName), record.Clip(e.Model, record.MaxName)
	f := r.folder(e.Agent, e.Session)
	if isTool && r.Run != nil && !f.exists() && r.whole().exists() {
		f = r.whole()
	}
	if isTool {
		return r.observeTool(ctx, f, e)
	}
	if e.Kind != agent.TurnStarted {
		return r.step(ctx, f, e, nil)
	}

	tops, unsure := r.places(ctx, f.glance(), e)
	if len(tops) == 0 && !f.exists() {
		return false, r.miss(e, unsure)
	}
	due, wholeErr := r.endWhole(ctx)
	stepDue, err := r.step(ctx, f, e, tops)
	return due || stepDue, errors.Join(r.miss(e, unsure), wholeErr, err)
}

// observeTool takes no lock and writes only the note, unless the call starts work that no open turn covers.
func (r Recorder) observeTool(ctx context.Context, f folder, e agent.Event) (due bool, err error) {
	s := f.glance()
	if s == nil && e.Kind == agent.ToolEnded {
		return false, nil
	}
	tops, _ := r.places(ctx, s, e) // a broken project file is reported once a turn, at its prompt
	if !s.covers(e, tops) {
		isNew := s == nil
		due, err = r.step(ctx, f, e, tops)
		due = due || isNew && r.Run == nil && BacklogOf(r.Home).Gone // or nothing would clear up after an agent that has no other hook
		s = f.glance()
	}
	if s == nil || s.Open == nil {
		return due, err
	}
	return due, errors.Join(err, r.miss(e, f.notes(s.Open.ID).Add(e)))
}

// covers reports whether a tool's event changes nothing of the session, which may be nil.
func (s *session) covers(e agent.Event, tops []string) bool {
	if s == nil || s.Open == nil {
		return len(tops) == 0
	}
	return (s.Hooked || e.Kind == agent.ToolStarted) && !slices.ContainsFunc(tops, func(top string) bool { return s.Open.tree(top) == nil })
}

// step applies an event to the session and stores the result. tops are the recorded work trees that the event is in.
func (r Recorder) step(ctx context.Context, f folder, e agent.Event, tops []string) (due bool, err error) {
	if len(tops) == 0 && !f.exists() {
		return false, nil
	}
	c := r.newChange(ctx, f)
	err = f.update(ctx, func(s *session) {
		c.session = s
		c.apply(e, tops)
		due = len(s.Ended) > 0
	})
	if e.Kind == agent.TurnStarted || e.Kind == agent.ToolStarted { // an end that is lost leaves its turn open, to be ended later
		err = r.miss(e, err)
	}
	return due, errors.Join(err, c.failed)
}

// A change is one step of a session. It takes each work tree at most once.
type change struct {
	Recorder
	*session
	ctx    context.Context
	folder folder
	taken  map[string]git.Moment
	failed error
}

func (r Recorder) newChange(ctx context.Context, f folder) *change {
	return &change{Recorder: r, ctx: ctx, folder: f, taken: map[string]git.Moment{}}
}

func (c *change) apply(e agent.Event, tops []string) {
	if c.ID == "" {
		c.Agent, c.ID, c.Turns = e.Agent, e.Session, c.folder.earlierTurns()
	}
	if !c.Hooked && c.Open != nil && e.Kind != agent.ToolStarted && e.Kind != agent.ToolEnded {
		c.Open.Loose = true // the other hooks are new, so it may span many turns, and a person's edits between them
	}
	if now := c.process(); now != c.Process {
		starts := e.Kind == agent.SessionStarted || e.Kind == agent.TurnStarted
		if starts && c.Active && c.Process.isDead() { // it was killed, and this is its resumption
			c.close(record.TurnUnseen, false)
		}
		c.Process = now
	}
	c.Hooked = c.Hooked || e.Kind != agent.ToolStarted || c.Run != nil
	if c.Open != nil {
		c.Open.Model = cmp.Or(e.Model, c.Open.Model)
	}

	switch e.Kind {
	case agent.TurnStarted:
		c.prompted(e, tops)
	case agent.ToolStarted, agent.ToolEnded:
		c.worked(e, tops)
	case agent.TurnEnded:
		c.end(cmp.Or(e.Ending, record.TurnFinished), false)
	case agent.SubagentEnded: // no stop need follow, and what a person edits next is theirs
		if c.Open != nil && c.Open.Background {
			c.end(record.TurnFinished, false)
		}
	case agent.SessionEnded:
		c.close(record.TurnUnseen, true)
	case agent.SessionStarted: // this also comes in mid-turn, after a compaction
	}
}

func (c *change) prompted(e agent.Event, tops []string) {
	prompt := record.Clip(e.Prompt, record.MaxTask)
	// One prompt has reached two hooks, or was stopped at once and sent again.
	if t := c.Open; t != nil && t.Prompt == prompt && len(tops) > 0 && !c.folder.hasNotes(t.ID) {
		t.Trees, t.Began = nil, time.Now()
		c.enter(tops)
		return
	}
	c.end(record.TurnUnseen, true)
	c.Turns++
	c.Prompt = prompt
	if len(tops) == 0 {
		c.Prompt, c.Away = "", true
		return
	}
	c.open(e)
	c.enter(tops)
}

// worked covers a tool call. One after its turn's end opens a further part of that turn.
func (c *change) worked(e agent.Event, tops []string) {
	if c.Open == nil {
		if len(tops) == 0 || e.Kind == agent.ToolEnded && !c.Active {
			return
		}
		if !c.Active {
			c.Turns++
		}
		c.open(e)
		c.Open.Background = e.Subagent != ""
		c.Open.Loose = c.Open.Background // the person has their turn too
		if e.Kind == agent.ToolEnded && c.Last.Tree != "" && slices.Contains(tops, c.Top) {
			// The call was running when the turn ended, and has written since. So may a person.
			c.Open.Trees, c.Open.Loose = []tree{{Top: c.Top, Before: c.Last}}, true
		}
	}
	c.enter(tops)
}

func (c *change) open(e agent.Event) {
	now := time.Now()
	t := &turn{ID: newID(now), Number: c.Turns, Prompt: c.Prompt, Model: e.Model, Began: now, Facts: c.facts(false)}
	// Each reading of a transcript starts where the last one stopped, unless what came between is not ours to count.
	if transcript := c.transcript(e); !c.Active || c.Away || transcript != (agent.Transcript{}) && transcript != c.Transcript {
		c.Transcript = transcript
		t.From, t.Afresh = c.mark(), true
	}
	c.Open, c.Active, c.Away, c.Org = t, true, false, orgOf(c.Home)
}

// enter takes the work trees that the open turn has not been in.
func (c *change) enter(tops []string) {
	for _, top := range tops {
		if c.Open.tree(top) == nil {
			c.Open.Trees = append(c.Open.Trees, tree{Top: top, Before: c.take(top), Personal: Personal{Before: c.personal(top)}})
		}
	}
	if len(c.Open.Trees) > 0 && c.Top != c.Open.Trees[0].Top {
		c.Top, c.Last = c.Open.Trees[0].Top, git.Moment{}
	}
}

// end ends the open turn, if there is one. late says that the agent may have stopped long ago.
func (c *change) end(ending string, late bool) {
	t := c.Open
	if t == nil {
		return
	}
	if c.Run != nil {
		t.Facts = c.facts(true)
	}
	for i := range t.Trees {
		t.Trees[i].After = c.take(t.Trees[i].Top)
		t.Trees[i].Personal.After = c.personal(t.Trees[i].Top)
	}
	if last := t.tree(c.Top); last != nil && last.After.Tree != "" {
		c.Last = last.After
	}
	t.Ending, t.Late = ending, late
	c.Open, c.Facts = nil, t.Facts
	c.queue(t)
}

// close ends the session, until it is resumed. said is set if the agent's end was seen.
func (c *change) close(ending string, said bool) {
	if !c.Active {
		return
	}
	if c.Open != nil {
		c.end(ending, !c.Open.Whole || ending == record.TurnUnseen)
	} else {
		now := time.Now()
		t := &turn{ID: newID(now), Number: c.Turns, Began: now, Facts: c.Facts, Bare: true}
		t.Trees = []tree{{Top: c.Top, Before: c.Last, After: c.Last}}
		if c.Run != nil {
			c.facts(false) // what has changed since the last turn is the person's
			t.Facts = c.facts(true)
		}
		c.queue(t)
	}
	last := &c.Ended[len(c.Ended)-1]
	last.Last, last.Said = true, said
	c.Active, c.Prompt = false, ""
}

func (c *change) queue(t *turn) {
	t.Ended, t.Org, t.Transcript = time.Now(), c.Org, c.Transcript
	if !c.Away {
		t.To = c.mark()
	}
	t.Away = c.Away
	c.Ended = append(c.Ended, *t)
}

// takeWait bounds how long an agent waits for git.
const takeWait = 20 * time.Second

// take returns the zero Moment if git fails, which makes the turn a missed one.
func (c *change) take(top string) git.Moment {
	moment, done := c.taken[top]
	if done {
		return moment
	}
	ctx, cancel := context.WithTimeout(c.ctx, takeWait)
	defer cancel()
	var err error
	if c.Run != nil {
		moment, err = c.Run.Take(ctx)
	} else {
		moment, err = system.take(ctx, c.Home, top)
	}
	if err != nil {
		moment, c.failed = git.Moment{}, errors.Join(c.failed, &Failure{c.ID, c.Turns, "can't take the work tree " + top, err})
	}
	c.taken[top] = moment
	return moment
}

func (c *change) personal(top string) map[string]members.Glimpse {
	if c.Run != nil {
		return nil
	}
	return members.Personal(top)
}

func (c *change) process() process {
	if c.Run != nil {
		return thisProcess()
	}
	return system.agentProcess()
}

func (c *change) transcript(e agent.Event) agent.Transcript {
	known := agent.Named(c.Agent)
	switch {
	case known == nil || e.Transcript == "":
		return agent.Transcript{}
	case c.Run == nil:
		return known.TranscriptAt(e.Transcript)
	}
	if found, ok := c.Run.Transcript(e.Transcript); ok {
		return found
	}
	return agent.Transcript{}
}

// mark returns nil where the transcript can't be read, which leaves the tokens unknown.
func (c *change) mark() *agent.Mark {
	known := agent.Named(c.Agent)
	if known == nil || c.Transcript == (agent.Transcript{}) {
		return nil
	}
	mark, err := known.MarkEnd(c.Transcript)
	if err != nil {
		c.failed = errors.Join(c.failed, unreadable(c.session, c.Turns, err))
		return nil
	}
	return &mark
}
