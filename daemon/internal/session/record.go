package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/trail"
	"github.com/countersign/countersign/shared/record"
)

// A writer makes the records of one ended turn, and leaves in its copy of the session what the next turn starts from.
type writer struct {
	*session
	folder folder
	turn   turn
	keep   func(Setting, record.Record) error

	reading agent.Reading
	// noted are failures that held up nothing, and sealed the turns whose notes have been used.
	noted  error
	sealed []string
	// handedOn counts the missed turns of a session that ended with no record to tell of them.
	handedOn int64
}

// A described is a work tree that gets a record.
type described struct {
	jobID, top string
	subject    record.Subject
}

func (w *writer) write(ctx context.Context) error {
	t := w.turn
	w.readTranscript()
	if w.folder.hasNotes(t.ID) {
		w.Carried.Notes = append(w.Carried.Notes, t.ID)
	}
	activity, err := w.folder.notes(t.ID).Activity()
	if err != nil {
		w.noted = errors.Join(w.noted, &Failure{w.ID, t.Number, "can't read its tool calls", err})
		activity = trail.Activity{Ran: true, Pending: true}
	}
	if w.folder.isOfRun() && t.Last && t.Late { // no later record will show these files, so the agent's silence clears none
		activity.Ran, activity.Pending = true, true
	}
	own := spanOf(w.folder, w.session, t, activity, w.reading.Interrupted)
	if err := own.store(w.folder.home, t); err != nil {
		return err
	}
	if t.Tries >= MaxTries {
		w.miss(ErrUnfit)
		return w.keepAll(record.Record{}, nil)
	}
	facts, err := w.facts()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	}

	facts.Execution.Sandbox = w.Carried.addHosts(facts.Execution.Sandbox)

	changed, unchanged, err := w.describe(ctx, own)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnfit, err)
	}
	switch {
	case t.Bare:
	case len(changed)+len(unchanged) < len(t.Trees):
		w.miss(errors.New("its work tree could not be taken"))
	case len(changed) == 0 && t.Number > w.Carried.Counted:
		w.Carried.Quiet++
		w.Carried.Counted, w.Carried.WasQuiet = t.Number, true
	case len(changed) > 0 && t.Number == w.Carried.Counted && w.Carried.WasQuiet: // only its first part was
		w.Carried.Quiet--
	}
	if len(changed) == 0 && len(unchanged) > 0 && (w.needsRecord(facts) || t.changedPersonal(unchanged[0].top)) {
		changed = unchanged[:1]
		changed[0].subject, err = w.subjectOf(ctx, *t.tree(changed[0].top), own)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnfit, err)
		}
	}
	return w.keepAll(facts, changed)
}

// readTranscript adds the turn's tokens to those that are carried.
func (w *writer) readTranscript() {
	t, c := w.turn, &w.Carried
	if t.Afresh {
		c.Mark = t.From
	}
	switch known := agent.Named(w.Agent); {
	case t.Usage != nil:
		w.reading.Usage, w.reading.SessionCost = *t.Usage, t.Usage.Cost
	case t.Away, (t.Bare || t.Afterwards) && t.To == nil:
		w.reading.Usage = agent.None()
	case known == nil || c.Mark == nil || t.To == nil:
		c.Mark = t.To
	default:
		reading, next, err := known.ReadTranscript(t.Transcript, *c.Mark, *t.To)
		if err != nil {
			w.noted = errors.Join(w.noted, unreadable(w.session, t.Number, err))
			reading, next = agent.Reading{}, *t.To
		}
		c.Legible = c.Legible || reading.Usage.Input.Or(0) > 0 || reading.Usage.Output.Or(0) > 0
		if askedAModel := t.Ending == record.TurnFinished || w.folder.hasNotes(t.ID); askedAModel && !c.Legible { // its format has changed
			reading.Usage.Input, reading.Usage.Output = record.Count{}, record.Count{}
		}
		w.reading, c.Mark = reading, &next
	}
	usage := w.reading.Usage
	if c.Usage != nil {
		usage = c.Usage.Plus(usage)
	}
	c.Usage, c.Version = &usage, cmp.Or(w.reading.Version, c.Version)
}

// unreadable is nil for an agent whose transcripts we don't read.
func unreadable(s *session, turn int64, err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return &Failure{s.ID, turn, "can't read the transcript, so its tokens are unknown", err}
}

func (w *writer) miss(why error) {
	w.noted = errors.Join(w.noted, &Failure{w.ID, w.turn.Number, "is not recorded", why})
	if !w.turn.Bare {
		w.Carried.Missed++
		w.Carried.Counted, w.Carried.WasQuiet = w.turn.Number, false
	}
}

// describe sorts the turn's work trees by whether it changed them. One that could not be taken is in neither list.
func (w *writer) describe(ctx context.Context, own span) (changed, unchanged []described, err error) {
	for i, tr := range w.turn.Trees {
		d := described{jobID: w.turn.ID, top: tr.Top}
		if i > 0 {
			d.jobID = fmt.Sprint(d.jobID, "-", i+1)
		}
		switch {
		case tr.Before.Tree == "" || tr.After.Tree == "":
			continue
		case tr.Before.Tree == tr.After.Tree && tr.Before.HeadLog == tr.After.HeadLog: // or it may have left work on a branch
			unchanged = append(unchanged, d)
			continue
		}
		d.subject, err = w.subjectOf(ctx, tr, own)
		if err != nil {
			return nil, nil, err
		}
		// A job's folder shows that an earlier try got as far as its record, which may count this turn's tokens already.
		if record.Is(d.subject.FilesTouchedCount, 0) && !d.subject.UntestedWork.IsKnown() && !exists(w.folder.home.Job(d.jobID)) {
			unchanged = append(unchanged, d)
		} else {
			changed = append(changed, d)
		}
	}
	return changed, unchanged, nil
}

func (w *writer) subjectOf(ctx context.Context, tr tree, own span) (record.Subject, error) {
	h := w.folder.home
	subject, err := system.between(ctx, h, tr.Top, tr.Before, tr.After)
	if err != nil && (w.turn.Tries < MaxTries-1 || ctx.Err() != nil || state.Remedy(err) != "") {
		return subject, err
	}
	if err != nil { // as when the repository has been removed
		w.noted = errors.Join(w.noted, &Failure{w.ID, w.turn.Number, "its record has the trees, but not all the changes", err})
	}
	if w.turn.Bare {
		return subject, nil
	}
	own.Top = tr.Top
	b := blame{own: own, others: overlapping(h, own), loose: w.turn.Loose}
	if missedDuring(h, tr.Top, w.turn) { // it may have been a prompt, or a tool call
		b.loose, b.own.ran, b.own.endless = true, true, true
	}
	if w.turn.Late {
		b.taken = w.turn.Ended
	}
	return b.apply(subject), nil
}

// needsRecord reports whether a turn that changed no file has something to tell all the same.
func (w *writer) needsRecord(facts record.Record) bool {
	t, c := w.turn, w.Carried
	if t.Last && (t.Said || c.Quiet+c.Missed > 0 || len(c.Notes) > 0 || c.Usage.Input.Or(0)+c.Usage.Output.Or(0) > 0) {
		return true
	}
	return !t.Bare && (record.Is(facts.Execution.Host.Integrity, record.IntegrityFailed) || len(facts.Subject.PolicyEdits.Or(nil)) > 0)
}

// facts returns what a turn's record says whatever the turn did.
func (w *writer) facts() (r record.Record, err error) {
	r.Execution.ObservedBy = record.Known(record.ObservedByHook)
	r.Execution.Sandbox = record.Sandbox{Runtime: record.Known(record.RuntimeNone), Network: record.Known(record.NetworkAllow)}
	if w.folder.isOfRun() {
		r = record.Record{}
		err = json.Unmarshal(w.turn.Facts, &r)
		r.Execution.ObservedBy = record.Known(record.ObservedByRun)
	}
	program := r.Execution.Agent.Or(record.Agent{})
	if w.Agent != "" && !record.Is(program.Name, w.Agent) {
		program = record.Agent{Name: record.Known(w.Agent)}
	}
	program.Version = cmp.Or(record.Known(w.Carried.Version), program.Version)
	r.Execution.Agent = record.Known(program)
	r.OrgID = w.turn.Org
	r.Intent.Task, r.Intent.SubmittedAt = record.Known(w.turn.Prompt), record.Known(record.Timestamp(w.turn.Began))
	r.Verification = record.Verification{FinalOutcome: record.Known(record.OutcomeNotRun)}
	return r, err
}

// keepAll gives each work tree its record. The first has the tokens and the counts, so that totals are right.
func (w *writer) keepAll(facts record.Record, trees []described) error {
	w.sealed = w.Carried.Notes
	var notes []trail.Notes
	for _, id := range w.sealed {
		notes = append(notes, w.folder.notes(id))
	}
	for i, d := range trees {
		h, r := w.folder.home, facts
		r.JobID, r.Subject = d.jobID, d.subject
		if !w.turn.Bare {
			r.Subject.PolicyEdits, r.Subject.PolicyEditsCount = facts.Subject.PolicyEdits, facts.Subject.PolicyEditsCount
		}
		lost, lostCalls := claimMissed(h, d.top, d.jobID, !exists(h.Job(d.jobID)))
		sealed, err := trail.Seal(h.Job(d.jobID), lostCalls, notes...)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnfit, err)
		}
		r.Execution.Trail = record.Known(sealed)
		r.Execution.Session = record.Known(w.place(lost, w.turn.Last && i == len(trees)-1))
		r.Execution.Workers = record.Known([]record.Worker{w.worker()})
		if err := w.keep(Setting{d.top, w.turn.Began, w.turn.Ended, w.turn.tree(d.top).Personal}, r); err != nil {
			return err
		}
		w.Carried = carried{Mark: w.Carried.Mark, Version: w.Carried.Version, Legible: w.Carried.Legible, Counted: w.turn.Number}
	}
	if w.turn.Last {
		w.handedOn, w.Carried.Missed, w.Carried.Legible = w.Carried.Missed, 0, false
	}
	return nil
}

func (w *writer) ending() string {
	if w.turn.Late && w.turn.wasStopped(w.reading.Interrupted) {
		return record.TurnInterrupted
	}
	return w.turn.Ending
}

func (w *writer) place(lost int64, last bool) record.Session {
	count := func(n int64) record.Count {
		if n <= 0 {
			return record.Count{}
		}
		return record.Known(n)
	}
	place := record.Session{
		ID: record.Known(w.ID), Turn: record.Known(w.turn.Number), Ending: record.Known(w.ending()),
		QuietTurns: count(w.Carried.Quiet), MissedTurns: count(w.Carried.Missed + lost),
	}
	if last {
		place.Last, place.CostUSD = record.Known(true), w.reading.SessionCost
	}
	return place
}

func (w *writer) worker() record.Worker {
	usage := agent.None()
	if w.Carried.Usage != nil {
		usage = *w.Carried.Usage
	}
	steps := []record.Step{}
	if !w.turn.Bare {
		outcome := record.OutcomeInterrupted
		switch w.ending() {
		case record.TurnFinished:
			outcome = record.OutcomeProposed
		case record.TurnFailed:
			outcome = record.OutcomeError
		}
		steps = append(steps, record.Step{Step: record.Known[int64](1), Phase: record.Known(record.PhaseActor), Outcome: record.Known(outcome)})
	}
	return record.Worker{
		WorkerID: record.Known("w1"), DependsOn: record.Known([]string{}), CriticRejections: record.Known[int64](0),
		ActorModel: cmp.Or(usage.Models.Text(), w.reading.Usage.Models.Text(), record.Known(w.turn.Model)), Provider: usage.Providers.Text(),
		InputTokens: usage.Input, OutputTokens: usage.Output, Steps: record.Known(steps),
	}
}
