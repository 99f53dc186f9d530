package agent

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/countersign/countersign/shared/record"
)

const (
	// A message can be written again after a mark, so a reading first looks at what came before: this much or, to find a call, more.
	firstLookBack, maxLookBack = 256 << 10, 64 << 20
	// maxRemembered bounds the calls that are known by their ids.
	maxRemembered = 20_000
	// maxFlushDelay is how long an agent may hold a line back.
	maxFlushDelay = 5 * time.Second
)

// A line is what one line of a transcript says.
type line struct {
	// at is when the agent made it, which may be before it wrote it.
	at time.Time
	// isCall is set for a call of a model, with its tokens. One call may have several lines, which then share an id.
	isCall bool
	id     string
	tokens Usage
	// isTotal says that the tokens are the file's running total.
	isTotal bool
	// answered is set for a model's answer, whose tokens may be on another line.
	answered    bool
	interrupted bool
	// begins is set at a turn's start. More must follow a line that continues one, and needn't follow one that ends it.
	begins, continues, ends bool
	hasCost                 bool
	cost                    record.Fact[float64]
	// unreadable is set for a line that may have had tokens.
	unreadable bool
}

// fileFacts are what a file's earlier lines have said.
type fileFacts struct {
	// session is the file's own id. Where all sessions share a folder, parent is that of the one for which it works.
	session, parent string
	sharesFolder    bool

	model, provider, version string
	// inherits is set if it goes on from another file, and firstOwn is the number of its first line that is no copy.
	inherits bool
	firstOwn int64
	// listsCalls is set once it has given the tokens of a single call.
	listsCalls bool
	total      Usage
}

// A stretch is the part of one file that a reading covers. A line is in it if it ends there.
type stretch struct {
	file transcriptFile
	// A subagent's has no end but until.
	ofSubagent bool
	start, end place
	// Lines made up to after are history, and those made past until are left to the next reading.
	after, until time.Time
}

// A tally adds up the lines of one reading.
type tally struct {
	Reading
	readLine func(*fileFacts, event) line
	// seen has the tokens of each call so far.
	seen   map[string]Usage
	budget int64
	// spoilt is set once the tokens can't be known.
	spoilt, answered, called bool
}

func newTally(readLine func(*fileFacts, event) line) *tally {
	return &tally{Reading: Reading{Usage: None(), unfinished: true}, readLine: readLine, seen: map[string]Usage{}, budget: maxStretch}
}

func (t *tally) result() Reading {
	if t.spoilt || t.answered && !t.called {
		t.Usage = Usage{Models: t.Usage.Models, Providers: t.Usage.Providers}
	}
	return t.Reading
}

func (t *tally) parse(facts *fileFacts, text []byte) line {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var head struct {
		Type word `json:"type"`
		Time word `json:"timestamp"`
	}
	if decodeLoosely(text, &head) != nil {
		return line{unreadable: len(text) >= maxObject || bytes.Contains(text, []byte(`tokens"`))}
	}
	l := t.readLine(facts, event{string(head.Type), text})
	l.at, _ = time.Parse(time.RFC3339, string(head.Time)) // not every line has one
	return l
}

// readHead returns what a file's first line says.
func (t *tally) readHead(f transcriptFile) (fileFacts, error) {
	var facts fileFacts
	lines := f.linesFrom(0)
	text, _, err := lines.next(min(t.budget, maxLookBack))
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, errTooLong) {
		return facts, err
	}
	t.budget -= lines.offset
	t.parse(&facts, text)
	return facts, nil
}

// read adds a stretch, and returns the place from which the next must start.
func (t *tally) read(s stretch, facts fileFacts) (place, error) {
	f := s.file
	giveUp := s.end
	if s.ofSubagent {
		giveUp = f.place(f.size)
	}
	if !f.has(s.start) || !f.has(s.end) || giveUp.Offset-s.start.Offset > t.budget {
		t.spoilt = true
		return giveUp, nil
	}
	reached, err := t.scan(s, facts)
	if errors.Is(err, errTooLong) {
		t.spoilt = true
		return giveUp, nil
	}
	return f.place(reached), err
}

// lookBack returns an offset from which there is a call before the stretch, or else as early a one as it may.
func (t *tally) lookBack(s stretch, facts fileFacts) (int64, error) {
	for back := int64(firstLookBack); ; back *= 4 {
		offset := max(0, s.start.Offset-back)
		if offset == 0 || back >= maxLookBack {
			return offset, nil
		}
		for lines := s.file.linesFrom(offset); lines.offset < s.start.Offset; {
			text, end, err := lines.next(offset + t.budget)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return 0, err
			}
			if end <= s.start.Offset && t.parse(&facts, text).isCall {
				return offset, nil
			}
		}
	}
}

// scan returns the offset up to which it has taken the file's lines.
func (t *tally) scan(s stretch, facts fileFacts) (reached int64, err error) {
	offset, err := t.lookBack(s, facts)
	if err != nil {
		return 0, err
	}
	lines := s.file.linesFrom(offset)
	defer func() { t.budget -= lines.offset - offset }()
	reached = max(s.start.Offset, s.end.Offset)
	// A call made before the first that is remembered has been counted, and is only copied here.
	forgetful, remembersFrom := offset > 0, time.Time{}
	for atEnd := false; !atEnd; {
		text, end, err := lines.next(offset + t.budget)
		atEnd = errors.Is(err, io.EOF)
		if err != nil && !atEnd {
			return 0, err
		}
		if atEnd && decodeLoosely(bytes.TrimPrefix(text, []byte("\ufeff")), new(struct{})) != nil { // it is still being written
			break
		}
		l := t.parse(&facts, text)
		if end > reached {
			taken, last := s.takesLate(l)
			if last {
				break
			}
			if !taken {
				continue
			}
			reached = lines.offset
		}
		if len(t.seen) >= maxRemembered && l.isCall && !t.remembers(l.id) {
			clear(t.seen)
			forgetful, remembersFrom = true, time.Time{}
		}
		if forgetful && l.isCall && remembersFrom.IsZero() {
			remembersFrom = l.at
		}
		gain := t.gain(&facts, l)
		isOld := !l.at.IsZero() && (!l.at.After(s.after) || l.isCall && l.at.Before(remembersFrom))
		if end > s.start.Offset && !isOld {
			t.add(l, gain, facts, s.ofSubagent)
		}
	}
	if !s.ofSubagent {
		t.Version = facts.version
	}
	return reached, nil
}

// takesLate judges a line that wasn't there at the mark. It may have been made by then, and not yet written.
func (s stretch) takesLate(l line) (taken, last bool) {
	switch {
	case l.at.IsZero() && s.ofSubagent:
		return true, false
	case l.at.IsZero():
		return false, l.isCall || l.hasCost || l.unreadable
	}
	taken = !l.at.After(s.until) && (s.ofSubagent || s.until.Sub(l.at) < maxFlushDelay)
	return taken, !taken
}

func (t *tally) remembers(id string) bool {
	_, ok := t.seen[id]
	return ok
}

// gain returns the tokens that a line has beyond those of earlier lines.
func (t *tally) gain(facts *fileFacts, l line) Usage {
	now := l.tokens
	switch before, repeated := t.seen[l.id]; {
	case !l.isCall:
	case l.isTotal:
		before, facts.total = facts.total, now
		if before.hasTokens() {
			return now.since(before)
		}
	case repeated:
		now.Input, now.Output = larger(now.Input, before.Input), larger(now.Output, before.Output)
		t.seen[l.id] = now
		return now.since(before)
	case l.id != "":
		t.seen[l.id] = now
	}
	return now
}

func larger(a, b record.Count) record.Count {
	if a.IsKnown() && b.IsKnown() {
		return record.Known(max(a.Or(0), b.Or(0)))
	}
	return cmp.Or(a, b)
}

func (t *tally) add(l line, gain Usage, facts fileFacts, ofSubagent bool) {
	t.spoilt = t.spoilt || l.unreadable
	t.answered = t.answered || l.answered
	t.called = t.called || l.isCall
	isRepeat := record.Is(gain.Input, 0) && record.Is(gain.Output, 0)
	spent := l.isCall && !isRepeat
	if spent || l.answered {
		gain.Models, gain.Providers = Names{facts.model}, Names{facts.provider}
		if !spent {
			gain.Input, gain.Output = None().Input, None().Output
		}
		t.Usage = t.Usage.Plus(gain)
	}
	if ofSubagent {
		return
	}
	t.unfinished = (t.unfinished || l.continues) && !l.ends
	switch {
	case spent:
		t.SessionCost, t.Interrupted = record.Fact[float64]{}, time.Time{}
	case l.begins:
		t.Interrupted = time.Time{}
	case l.hasCost:
		t.SessionCost = l.cost
	case l.interrupted:
		t.Interrupted = l.at
	}
}
