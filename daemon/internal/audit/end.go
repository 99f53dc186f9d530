package audit

import (
	"bytes"
	"fmt"
)

// An end is the state of the log's end, as found under its lock.
type end struct {
	files []file
	// stored is HEAD, unless headSize is 0.
	stored   Head
	headSize int
	// head is the line that the next one must follow.
	head Head
	// tear, when its month is set, is where a crash left part of an append.
	tear struct {
		file
		offset int64
	}
	// damage says what no crash can explain.
	damage string
	// unended is set when the last line, which stays, lacks its newline.
	unended bool
}

// findEnd is the one judge of crash against tampering, for appends and for Verify.
//
// HEAD is written after its line is on disk. So a crash can leave sound lines
// after HEAD's, and then one cut short or, after a power cut, holding zeros. It
// can't take away HEAD or HEAD's line, or leave whole lines that don't follow on.
func findEnd(dir string) (e end, err error) {
	e.files, err = listFiles(dir)
	if err != nil {
		return e, err
	}
	e.stored, e.headSize, e.damage, err = readHead(dir)
	if err != nil {
		return e, err
	}
	e.head = e.stored
	var afterHead struct {
		month  string
		offset int64
	}
	empty, found := true, e.damage == "" && e.stored.Seq == 0
	err = readBack(e.files, func(m file, l line) bool {
		if empty {
			empty, e.unended = false, !l.ended
		}
		links, ok := parseLinks(l.text)
		switch {
		case !ok:
			return true
		case e.damage != "":
			e.head = Head{}.next(m.month, string(links.ts), links.seq, sumOf(l.text))
		case links.seq > e.stored.Seq:
			return true
		case links.seq == e.stored.Seq && sumOf(l.text).String() == e.stored.LineHash:
			found, afterHead.month, afterHead.offset = true, m.month, min(l.offset+int64(len(l.text))+1, m.size)
		}
		return false
	})
	switch {
	case err != nil:
		return e, err
	case e.damage != "":
		return e, e.withoutHead(dir)
	case !found:
		e.damage = fmt.Sprintf("the line that HEAD names (seq %d) is gone or changed", e.stored.Seq)
		return e, nil
	}
	rest := since(e.files, afterHead.month)
	if len(rest) == 1 && afterHead.offset == rest[0].size {
		return e, nil
	}
	return e, readOn(rest, afterHead.offset, e.follow)
}

// withoutHead tells a new log from one whose HEAD was removed.
func (e *end) withoutHead(dir string) error {
	if e.head.LineHash == "" {
		e.head.LineHash = noLine.String()
	}
	days, _, err := readDays(dir)
	for _, closed := range days {
		if closed.Seq > e.head.Seq { // a seq that was given once is not given again
			e.head = closed.Head
		}
	}
	if len(e.files) == 0 && len(days) == 0 && e.damage == headMissing {
		e.damage = ""
	}
	return err
}

// follow takes in a line that lies after HEAD's.
func (e *end) follow(m file, l line) bool {
	links, ok := parseLinks(l.text)
	switch newest := m == e.files[len(e.files)-1]; {
	case ok && links.seq == e.head.Seq+1 && links.prev.String() == e.head.LineHash && hashMatches(l.text):
		e.head = e.head.next(m.month, string(links.ts), links.seq, sumOf(l.text))
		return true
	case newest && (!l.ended && len(l.text) < maxLine || bytes.IndexByte(l.text, 0) >= 0):
		e.tear.file, e.tear.offset, e.unended = m, l.offset, false
	default:
		e.damage = fmt.Sprintf("after seq %d comes a line that no append wrote", e.head.Seq)
	}
	return false
}

// sound returns the files less any tear.
func (e *end) sound() []file {
	if e.tear.month == "" {
		return e.files
	}
	last := len(e.files) - 1
	return append(e.files[:last:last], file{e.tear.dir, e.tear.month, e.tear.offset})
}
