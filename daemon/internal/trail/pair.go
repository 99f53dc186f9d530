package trail

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/trailfile"
)

// A call is its first note, with the Outcome of its end.
type call struct {
	note
	endPayload string
}

func (c *call) outcome() string {
	// Some agents report a refused call as failed. If one ran it all the same, that must show.
	if c.Refusal != "" && c.Outcome != trailfile.OK && c.Outcome != trailfile.Done {
		return trailfile.Refused
	}
	return cmp.Or(c.Outcome, trailfile.Unfinished)
}

// A callList is the calls that notes tell of, in the order in which they began.
type callList struct {
	calls       []*call
	first, last time.Time
	lost        int64

	// newest has the last call under each key, and open those that may yet end.
	newest map[string]*call
	open   map[string][]*call
}

func pair(notes ...Notes) (*callList, error) {
	l := &callList{newest: map[string]*call{}, open: map[string][]*call{}}
	for _, file := range notes {
		lost, err := file.read(l.add)
		if err != nil {
			return nil, err
		}
		l.lost += lost
	}
	return l, nil
}

func (l *callList) add(n note) {
	l.first, l.last = cmp.Or(l.first, n.At), n.At
	if n.Outcome == "" {
		l.start(n)
	} else {
		l.end(n)
	}
}

func (l *callList) start(n note) {
	c := l.newest[n.Key]
	if c != nil && c.Outcome == "" && (n.ByID && n.Target == c.Target || n.Payload != "" && n.Payload == c.Payload) {
		c.Refusal = cmp.Or(c.Refusal, n.Refusal) // the hook was called twice
		return
	}
	c = l.begin(n)
	if n.ByID || n.Refusal == "" {
		l.open[n.Key] = append(l.open[n.Key], c)
	}
}

// end closes the newest call that is open: an older one like it was most likely denied by a person.
func (l *callList) end(n note) {
	c, open := l.newest[n.Key], l.open[n.Key]
	switch {
	case c != nil && c.Outcome != "" && (n.ByID || n.Payload != "" && n.Payload == c.endPayload):
		return // the hook was called twice
	case len(open) == 0: // its start was lost, or belongs to the turn before
		c = l.begin(n)
	default:
		c, l.open[n.Key] = open[len(open)-1], open[:len(open)-1]
	}
	c.Outcome, c.endPayload = n.Outcome, n.Payload
}

func (l *callList) begin(n note) *call {
	c := &call{note: n}
	l.calls, l.newest[n.Key] = append(l.calls, c), c
	return c
}

// An Activity is what notes show of an agent's work.
type Activity struct {
	// First and Last are the times of those notes. Pending is set if a call began and never ended.
	First, Last time.Time
	Pending     bool
	// Written are the absolute paths that its calls are known to have written. Ran is set if it may have written others:
	// it ran a command or a tool that we don't know, a write has no known end, or a note was lost.
	Written []string
	Ran     bool
	// WrittenAt has, for each of Written, when the calls that wrote it began.
	WrittenAt map[string][]time.Time
}

// Activity reads the notes. If there is no file, nothing happened.
func (n Notes) Activity() (Activity, error) {
	list, err := pair(n)
	if err != nil {
		return Activity{}, err
	}
	a := Activity{First: list.first, Last: list.last, Ran: list.lost > 0, WrittenAt: map[string][]time.Time{}}
	for _, c := range list.calls {
		outcome := c.outcome()
		switch outcome {
		case trailfile.Refused:
			continue
		case trailfile.OK, trailfile.Done:
			a.Written = append(a.Written, c.Writes...)
			for _, path := range c.Writes {
				a.WrittenAt[path] = append(a.WrittenAt[path], c.At)
			}
		case trailfile.Unfinished, trailfile.Interrupted:
			a.Ran = a.Ran || len(c.Writes) > 0
		}
		a.Ran, a.Pending = a.Ran || c.Anywhere, a.Pending || outcome == trailfile.Unfinished
	}
	slices.Sort(a.Written)
	a.Written = slices.Compact(a.Written)
	return a, nil
}
