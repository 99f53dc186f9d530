package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
)

// A sum is a hex SHA-256.
type sum [2 * sha256.Size]byte

var noLine = sum(bytes.Repeat([]byte{'0'}, len(sum{})))

func sumOf(data []byte) (s sum) {
	raw := sha256.Sum256(data)
	hex.Encode(s[:], raw[:])
	return s
}

func (s sum) String() string { return string(s[:]) }

// The fixed text around the members that the chain rests on. The order of
// members is part of the format, so they are found by position.
const (
	tsOpen   = `{"ts":"`
	seqOpen  = `","seq":`
	prevOpen = `,"prev":"`
	hashOpen = `,"hash":"`

	hashSize = len(hashOpen) + len(sum{}) + len(`"}`)
	prevSize = len(prevOpen) + len(sum{}) + len(`"`)
	daySize  = len("2006-01-02")
)

// appendLine adds a line and its newline to text, and returns the line's sum.
func appendLine(text []byte, ts string, seq int64, members []byte, prev string) ([]byte, sum) {
	start := len(text)
	text = append(append(append(text, tsOpen...), ts...), seqOpen...)
	text = append(append(strconv.AppendInt(text, seq, 10), ','), members...)
	text = append(append(append(text, prevOpen...), prev...), `"}`...)
	hash := sumOf(text[start:])
	text = append(append(append(text[:len(text)-1], hashOpen...), hash[:]...), `"}`...)
	return append(text, '\n'), sumOf(text[start:])
}

// links is what a line says of its place in the chain. ts points into the line.
type links struct {
	ts   []byte
	seq  int64
	prev sum
}

func parseLinks(line []byte) (l links, ok bool) {
	rest, ok := bytes.CutPrefix(line, []byte(tsOpen))
	end := bytes.IndexByte(rest, '"')
	if !ok || end < daySize {
		return links{}, false
	}
	l.ts = rest[:end]
	rest, ok = bytes.CutPrefix(rest[end:], []byte(seqOpen))
	digits, rest, _ := bytes.Cut(rest, []byte{','})
	seq, err := strconv.ParseInt(string(digits), 10, 54)
	if !ok || err != nil || seq < 1 || len(rest) < prevSize+hashSize {
		return links{}, false
	}
	prev, hash := rest[len(rest)-hashSize-prevSize:], rest[len(rest)-hashSize:]
	l.seq, l.prev = seq, sum(prev[len(prevOpen):])
	return l, bytes.HasPrefix(prev, []byte(prevOpen)) && bytes.HasPrefix(hash, []byte(hashOpen)) && bytes.HasSuffix(hash, []byte(`"}`))
}

// hashMatches checks the hash member of a line that parseLinks accepts. To save a
// copy it changes one byte of the line for a moment.
func hashMatches(line []byte) bool {
	at := len(line) - hashSize
	line[at] = '}'
	want := sumOf(line[:at+1])
	line[at] = ','
	return want == sum(line[at+len(hashOpen):])
}

// Match decodes a line if its action starts with prefix, and is quick to pass over any other.
func Match(line []byte, prefix string) (Entry, bool) {
	if !bytes.Contains(line, []byte(`"action":"`+prefix)) {
		return Entry{}, false
	}
	e, err := Decode(line)
	return e, err == nil && strings.HasPrefix(e.Action, prefix)
}
