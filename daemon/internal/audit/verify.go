package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// maxBreaks is how many breaks are told apart; any more count as one.
const maxBreaks = 10_000

// ErrNoLog reports a folder with no event in it.
var ErrNoLog = errors.New("there is no audit log")

// A Break is a place where the log is not as it was written.
type Break struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitzero"`
	Seq     int64  `json:"seq,omitzero"`
	Problem string `json:"problem"`
	// ID is a hash of the break and the lines at it, so that an acknowledgement
	// stops covering it when they change again.
	ID string `json:"id"`
}

func newBreak(file string, line int, seq int64, problem string, evidence ...[]byte) Break {
	return Break{file, line, seq, problem, sumOf(slices.Concat([]byte(file), bytes.Join(evidence, []byte{'\n'}))).String()[:32]}
}

func (b Break) String() string {
	place := b.File
	if b.Line > 0 {
		place += fmt.Sprintf(", line %d", b.Line)
	}
	if b.Seq > 0 {
		place += fmt.Sprintf(", seq %d", b.Seq)
	}
	return place + ": " + b.Problem
}

// A Report is what [Verify] found. The log is sound when Breaks is empty.
type Report struct {
	Events   int64  `json:"events"`
	FirstSeq int64  `json:"first_seq"`
	LastSeq  int64  `json:"last_seq"`
	LastHash string `json:"last_hash"`
	// Breaks are in the order met. Acknowledged are those that the operator has accepted.
	Breaks       []Break `json:"breaks"`
	Acknowledged []Break `json:"acknowledged"`
	// Torn is set when the log ends in a crash's remains, which the next append repairs.
	Torn bool `json:"torn"`
	// Ahead is the newest file, if it is named for a month that has not come by this machine's clock.
	Ahead string `json:"ahead,omitzero"`
	// LostHead is the last to be signed of those of [Options.Signed] that the log lacks.
	LostHead *SignedHead `json:"-"`
}

// Options narrows or widens [Verify].
type Options struct {
	// Month, as YYYY-MM, checks that month and its links to its neighbours.
	Month string
	// Signed are lines that the whole log must hold. They don't go with Month.
	Signed []SignedHead
	// Visit, if set, sees each well-formed line in turn; line is valid during the call.
	Visit func(seq int64, lineHash []byte, line []byte)
}

// Verify walks the log in dir, in constant memory, while others go on appending.
func Verify(dir string, o Options) (Report, error) {
	w, err := betweenAppends(dir, newWalk)
	if err != nil {
		return Report{}, err
	}
	whole := w
	unmet := newUnmetHeads(o.Signed)
	w.visit = unmet.before(o.Visit)
	if err := w.run(o.Month); err != nil {
		return Report{}, err
	}
	if o.Month != "" && len(w.Breaks) > 0 { // their acknowledgement may come in any later month
		if err := whole.run(""); err != nil {
			return Report{}, err
		}
		w.acknowledged = whole.acknowledged
	}
	if w.Events == 0 && len(w.Breaks) == 0 {
		return Report{}, fmt.Errorf("%w %sin %s: nothing was logged, or the log was deleted", ErrNoLog, forMonth(o.Month), dir)
	}
	found := w.Breaks
	if loss, newest, lost := unmet.loss(w.FirstSeq); lost {
		found, w.LostHead = append(found, loss), &newest
	}
	w.Breaks = nil
	for _, b := range found {
		if w.acknowledged[b.ID] {
			w.Acknowledged = append(w.Acknowledged, b)
		} else {
			w.Breaks = append(w.Breaks, b)
		}
	}
	return w.Report, nil
}

func forMonth(month string) string {
	if month == "" {
		return ""
	}
	return "for " + month + " "
}

// A walk follows the chain. After a break it takes up the chain again from the
// line that it is at, so that one break doesn't hide the next.
type walk struct {
	Report
	end       end
	days      []closing // by seq; those passed are dropped
	dayBreaks []Break
	visit     func(seq int64, lineHash, line []byte)

	acknowledged map[string]bool
	file         file
	number       int // of the line in file
	seq          int64
	prev         sum
	day          [daySize]byte
	closed       bool // HEADS.jsonl has the previous line
	broken       bool // the previous line was itself a break
}

func newWalk(dir string) (w walk, err error) {
	w.end, err = findEnd(dir)
	if err != nil {
		return w, err
	}
	w.days, w.dayBreaks, err = readDays(dir)
	slices.SortStableFunc(w.days, func(a, b closing) int { return cmp.Compare(a.Seq, b.Seq) })
	return w, err
}

func (w *walk) run(month string) error {
	w.prev, w.acknowledged = noLine, map[string]bool{}
	files := w.end.sound()
	if month != "" {
		rest := since(files, month)
		if err := readBack(files[:len(files)-len(rest)], w.startAfter); err != nil {
			return err
		}
		var err error
		month, err = lastHolding(rest, month)
		if err != nil {
			return err
		}
		files = rest
	}
	reachedEnd := true
	err := readOn(files, 0, func(m file, l line) bool {
		if m != w.file {
			w.file, w.number = m, 0
		}
		w.number++
		reachedEnd = month == "" || m.month <= month
		w.step(l.text, reachedEnd)
		return reachedEnd
	})
	if reachedEnd {
		w.finish()
	}
	w.Breaks = append(w.Breaks, w.dayBreaks...)
	return err
}

// lastHolding returns the last file's month that may hold a month's events. That is
// a later one if a clock was ahead, since the log stays in the file which that clock began.
func lastHolding(files []file, month string) (string, error) {
	through := month
	err := readOn(files, 0, func(m file, l line) bool {
		if links, ok := parseLinks(l.text); ok && string(links.ts[:monthSize]) < m.month {
			through = m.month
		}
		return true
	})
	return through, err
}

// startAfter takes the line before a month on trust.
func (w *walk) startAfter(_ file, l line) bool {
	if links, ok := parseLinks(l.text); ok {
		w.seq, w.prev, w.day, w.closed = links.seq, sumOf(l.text), [daySize]byte(links.ts), true
		w.days = slices.DeleteFunc(slices.Clone(w.days), func(c closing) bool { return c.Seq <= links.seq })
		return false
	}
	return true
}

// step checks one line, and counts it if it is in the part asked for.
func (w *walk) step(text []byte, counts bool) {
	links, ok := parseLinks(text)
	hash := sumOf(text)
	problem := w.judge(text, links, ok)
	switch last := len(w.Breaks) - 1; {
	case problem == "":
	case w.broken || last >= maxBreaks:
		w.Breaks[last].ID = newBreak(w.Breaks[last].ID, 0, 0, "", hash[:]).ID
	default:
		w.Breaks = append(w.Breaks, newBreak(w.file.name(), w.number, w.seq+1, problem, w.prev[:], hash[:]))
	}
	w.broken = problem != ""
	if !ok {
		return
	}
	w.checkDays(links, hash)
	// The next month's first line may say that this month's tail was cut.
	if e, ok := Match(text, "audit."); ok && !w.broken {
		w.ownEvent(e, hash)
	}
	w.seq, w.prev = links.seq, hash
	if !counts {
		return
	}
	w.Events++
	w.FirstSeq, w.LastSeq = cmp.Or(w.FirstSeq, links.seq), links.seq
	if w.visit != nil {
		w.visit(links.seq, w.prev[:], text)
	}
}

func (w *walk) judge(text []byte, links links, ok bool) string {
	switch {
	case !ok && bytes.HasSuffix(text, []byte("}\r")):
		return "the line ends in CRLF: a tool changed the line endings, and the hashes cover the exact bytes"
	case !ok && bytes.HasPrefix(text, []byte("\ufeff")):
		return "the line starts with a byte-order mark: an editor saved the file, and the hashes cover the exact bytes"
	case !ok && len(bytes.TrimSpace(text)) == 0:
		return "a blank line, which no append writes"
	case !ok:
		return "this is not an audit event: the line was edited, cut or put here by something else"
	case !hashMatches(text):
		return "the line doesn't match its hash: it was edited"
	case links.seq > w.seq+1 && w.number == 1:
		return fmt.Sprintf("the file starts at seq %d: the lines before, or a whole month's file, were removed", links.seq)
	case links.seq > w.seq+1:
		return fmt.Sprintf("the line holds seq %d: the lines before it were removed or moved", links.seq)
	case links.seq <= w.seq:
		return fmt.Sprintf("the line holds seq %d: lines were repeated or reordered", links.seq)
	case links.prev != w.prev:
		return "prev isn't the hash of the line before: one of the two was replaced"
	}
	return ""
}

// checkDays holds the line to HEADS.jsonl, and HEADS.jsonl to the changes of day.
func (w *walk) checkDays(links links, hash sum) {
	if day := [daySize]byte(links.ts); bytes.Compare(day[:], w.day[:]) > 0 {
		if w.seq > 0 && !w.closed && !w.broken {
			w.add(newBreak(daysFile, 0, w.seq, fmt.Sprintf("the closing head of %s was removed", w.day[:]), w.prev[:]))
		}
		w.day = day
	}
	w.closed = false
	for ; len(w.days) > 0 && w.days[0].Seq <= links.seq; w.days = w.days[1:] {
		if c := w.days[0]; c.Seq == links.seq {
			w.closed = true
			if c.LineHash != hash.String() && !w.broken {
				problem := fmt.Sprintf("the line isn't the closing head of %s in %s: the log was rewritten", c.Day, daysFile)
				w.add(newBreak(w.file.name(), w.number, c.Seq, problem, hash[:], c.encode()))
			}
		}
	}
}

// ownEvent acts on an event that the log wrote about itself.
func (w *walk) ownEvent(e Entry, hash sum) {
	switch e.Action {
	case ActionDamage:
		var detail damageDetail
		_ = json.Unmarshal(e.Detail, &detail) // it is a break whatever it says
		problem := "when this line was appended, " + detail.Found + ", so events before it may have been removed"
		w.add(newBreak(w.file.name(), w.number, e.Seq, problem, hash[:]))
	case ActionAcknowledge:
		var detail acknowledgement
		_ = json.Unmarshal(e.Detail, &detail) // one that can't be read covers nothing
		for _, b := range detail.Breaks {
			w.acknowledged[b.ID] = true
		}
	}
}

func (w *walk) add(b Break) {
	if last := len(w.Breaks) - 1; last >= maxBreaks {
		w.Breaks[last].ID = newBreak(w.Breaks[last].ID, 0, 0, "", []byte(b.ID)).ID
		return
	}
	w.Breaks = append(w.Breaks, b)
}

func (w *walk) finish() {
	w.Torn, w.LastHash = w.end.tear.month != "", Head{LineHash: w.prev.String()}.Digest()
	if w.file.month > time.Now().UTC().Format("2006-01") {
		w.Ahead = w.file.name()
	}
	place := cmp.Or(w.file.month, w.end.stored.Month)
	switch {
	case w.end.damage == "", w.broken && w.end.headSize > 0 && w.seq >= w.end.stored.Seq: // the last line's break says it
	case w.end.headSize > 0 && w.seq < w.end.stored.Seq:
		problem := fmt.Sprintf("the log ends here, but HEAD names seq %d: its tail was cut", w.end.stored.Seq)
		w.add(newBreak(monthFile(place), w.number+1, w.seq+1, problem, w.prev[:]))
	default:
		w.add(newBreak(headFile, 0, w.seq, w.end.damage+", so the log's tail may have been cut or rewritten", w.prev[:]))
	}
	if len(w.days) > 0 {
		c := w.days[0]
		w.add(newBreak(daysFile, c.line, c.Seq, fmt.Sprintf("%s closed at a line after the log's last: its tail was cut", c.Day), c.encode()))
	}
}
