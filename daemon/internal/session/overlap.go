package session

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/trail"
	"github.com/countersign/countersign/shared/record"
)

// A span is the time in which a turn or a job was at work in one tree.
type span struct {
	// Who is the session's or the job's id, and Owner tells it from another of that name.
	Who   string    `json:"who"`
	Owner string    `json:"owner"`
	Top   string    `json:"top"`
	Began time.Time `json:"began"`
	// Ended is zero while it goes on.
	Ended time.Time `json:"ended,omitzero"`
	// Written says when its tools are known to have written each path, which has no links.
	Written map[string][]time.Time `json:"written,omitzero"`

	// Process and Notes are a running job's.
	Process process     `json:"process,omitzero"`
	Notes   trail.Notes `json:"notes,omitzero"`

	// ran says that it may have written anywhere, and endless that it may have done so after its last sign of life.
	ran, endless bool
	lastSign     time.Time
}

// spanOf returns a turn's span, less its tree. One that wasn't seen to end lasted until its last sign of life.
func spanOf(f folder, s *session, t turn, a trail.Activity, interrupted time.Time) span {
	p := span{Who: s.ID, Owner: f.name, Began: t.Began, Ended: t.Ended, Written: resolved(a), ran: a.Ran || t.Whole}
	p.lastSign = latest(t.Began, a.Last, interrupted)
	stopped := t.wasStopped(interrupted)
	switch isOpen := t.Ended.IsZero(); {
	case !isOpen && !t.Late: // its end was seen
	case isOpen && (!stopped || a.Last.After(interrupted)): // it is at work
	case t.Whole || a.Pending && a.Ran && !stopped:
		p.endless = true
	default:
		p.Ended = p.lastSign
	}
	return p
}

// wasStopped reports whether an interruption in the transcript is this turn's. A transcript's times are cut to the millisecond.
func (t *turn) wasStopped(interrupted time.Time) bool {
	return !interrupted.Before(t.Began.Truncate(time.Millisecond))
}

func latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}

func resolved(a trail.Activity) map[string][]time.Time {
	written := map[string][]time.Time{}
	for path, times := range a.WrittenAt {
		path = fspath.Real(path)
		written[path] = append(written[path], times...)
	}
	return written
}

// wroteDuring reports whether p is known to have written a file while q was at work, or afterwards until q's tree was taken.
func (p span) wroteDuring(path string, q span, taken time.Time) bool {
	return slices.ContainsFunc(p.Written[path], func(at time.Time) bool {
		return !at.Before(q.Began) && !at.After(latest(q.Ended, taken))
	})
}

func spanFile(h state.Home, top, id string) string { return pathIn(h, "spans", digest(top)+"."+id) }

// store leaves a turn's span in each of its trees, for the turns and jobs there that have yet to end.
func (p span) store(h state.Home, t turn) error {
	if t.Bare {
		return nil
	}
	for _, tr := range t.Trees {
		p.Top = tr.Top
		if err := p.write(spanFile(h, tr.Top, t.ID)); err != nil {
			return err
		}
	}
	return nil
}

func (p span) write(path string) error {
	text, err := json.Marshal(p, anyText)
	if err != nil {
		return err
	}
	return system.write(path, text)
}

func (p span) meets(q span) bool {
	endsBefore := func(a, b span) bool { return !a.Ended.IsZero() && !a.Ended.After(b.Began) }
	return p.Owner != q.Owner && p.Top == q.Top && !endsBefore(p, q) && !endsBefore(q, p)
}

// overlapping returns the spans of others that meet own. It reads the sessions first, since a turn moves from there to a file.
func overlapping(h state.Home, own span) (others []span) {
	folders, _ := liveFolders(h)
	for _, f := range folders {
		s := f.peek()
		if s == nil || !s.Hooked || f.name == own.Owner {
			continue
		}
		for _, t := range s.turns() {
			if t.Bare || t.tree(own.Top) == nil {
				continue
			}
			activity, _ := f.notes(t.ID).Activity() // without it, more is uncertain
			p := spanOf(f, s, t, activity, s.interruption(t))
			p.Top = own.Top
			if own.meets(p) {
				others = append(others, p)
			}
		}
	}
	for _, p := range storedSpans(h, digest(own.Top)) {
		if own.meets(p) {
			others = append(others, p)
		}
	}
	return others
}

// interruption returns when a person stopped a turn that has no record yet, if its transcript says so.
func (s *session) interruption(t turn) time.Time {
	known, from := agent.Named(s.Agent), cmp.Or(t.From, s.Carried.Mark)
	if known == nil || from == nil || !t.Ended.IsZero() && !t.Late {
		return time.Time{}
	}
	to, err := known.MarkEnd(s.Transcript)
	if err != nil {
		return time.Time{}
	}
	reading, _, _ := known.ReadTranscript(s.Transcript, *from, *cmp.Or(t.To, &to))
	return reading.Interrupted
}

// storedSpans returns those whose file's name starts with prefix, by that name. A dead job's ended at its last sign of life.
func storedSpans(h state.Home, prefix string) map[string]span {
	spans := map[string]span{}
	names, _ := list(h, "spans")
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		var p span
		text, err := os.ReadFile(pathIn(h, "spans", name))
		if err != nil || json.Unmarshal(text, &p) != nil {
			p = span{Ended: time.Unix(0, 0)}
		}
		if p.Ended.IsZero() {
			activity, _ := p.Notes.Activity()
			p.Written = resolved(activity)
			if running, known := system.isRunning(p.Process); !running && (known || time.Since(p.Began) > idleLimit) {
				p.Ended = latest(p.Began, activity.Last)
			}
		}
		spans[name] = p
	}
	return spans
}

// pruneSpans removes those that ended before all that is still to be recorded began.
func pruneSpans(h state.Home, now time.Time) {
	horizon := now.Add(-takeWait - lockWait) // a turn that is starting is not on disk yet
	folders, _ := liveFolders(h)
	for _, f := range folders {
		if s := f.glance(); s != nil && len(s.turns()) > 0 && s.turns()[0].Began.Before(horizon) {
			horizon = s.turns()[0].Began
		}
	}
	spans := storedSpans(h, "")
	for _, p := range spans {
		if p.Ended.IsZero() && p.Began.Before(horizon) {
			horizon = p.Began
		}
	}
	for name, p := range spans {
		if !p.Ended.IsZero() && p.Ended.Before(horizon) {
			_ = os.Remove(pathIn(h, "spans", name))
		}
	}
}

// A Job is a headless job's presence in a work tree where sessions may be at work too.
type Job struct {
	home state.Home
	span span
}

// Announce comes before a job's agent starts. The job took its first tree after began.
func Announce(h state.Home, top, jobID string, began time.Time) (*Job, error) {
	own := span{Who: jobID, Owner: jobID, Top: fspath.Real(top), Began: began, Process: thisProcess(), Notes: trail.JobNotes(h.Job(jobID))}
	return &Job{h, own}, own.write(spanFile(h, own.Top, jobID))
}

// End comes when the job has taken its last tree, and before its notes go. It returns the subject with the job's overlaps,
// and without the files that only others wrote.
func (j *Job) End(subject record.Subject) (record.Subject, error) {
	activity, _ := j.span.Notes.Activity() // without it, more is uncertain
	own := j.span
	own.Ended, own.Written, own.Notes = time.Now(), resolved(activity), ""
	others := overlapping(j.home, own)
	subject = blame{own: own, others: others}.apply(subject)
	pruneSpans(j.home, own.Ended)
	path := spanFile(j.home, own.Top, own.Who)
	if live, _ := list(j.home, "live"); len(live) == 0 {
		return subject, durable.UnlessAbsent(os.Remove(path))
	}
	return subject, own.write(path)
}
