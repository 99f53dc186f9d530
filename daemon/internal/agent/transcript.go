package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// Past one of these, a reading's tokens are unknown.
const (
	maxStretch   = 1 << 30 // bytes read, of all files
	maxSubagents = 2000    // files that have grown since the first mark
	maxListed    = 200_000 // files looked at to find those
)

// A Transcript is the file in which an agent keeps a session. The agent can write there, so nothing outside Root is read.
type Transcript struct {
	// Root is a folder on the host, and Name the file's path from there.
	Root string `json:"root"`
	Name string `json:"name"`
}

// transcripts says how an agent keeps its sessions.
type transcripts struct {
	// read takes one line of a file.
	read func(*fileFacts, event) line
	// subagents returns the folder below which a session's subagents write, and says which of the paths there to look at.
	subagents func(name, session string) (dir string, wanted func(path string) bool)
	// top returns a folder above both a session's file and its subagents', where the file's own folder is not one.
	top func(name string) string
	// lag is how long a turn's last lines may take to follow the event of its end.
	lag time.Duration
}

// A Mark is a place in a transcript and in those of its subagents. It can be kept as JSON. The zero Mark is the start.
//
// Only the session's own file is looked at while the agent waits. A subagent's is cut by the times on its lines.
type Mark struct {
	At   time.Time `json:"at,omitzero"`
	Name string    `json:"name,omitzero"`
	Main place     `json:"main,omitzero"`
	// Subagents says how far their files have been read. Of any other, the lines up to Since are history.
	Subagents map[string]place `json:"subagents,omitzero"`
	Since     time.Time        `json:"since,omitzero"`
}

// A place is an offset in a file, with a digest of the bytes just before it, by which a file that was rewritten shows.
type place struct {
	Offset int64  `json:"offset"`
	Digest string `json:"digest"`
}

// A Reading is what a transcript says between two marks.
type Reading struct {
	// Usage has no cost. It is [None] if no model was asked.
	Usage Usage
	// SessionCost is the agent's own total for the whole session, if it wrote one after its last call of a model.
	SessionCost record.Fact[float64]
	Version     string
	// Interrupted is when a person stopped the turn, if the transcript says so, and no model was asked after that.
	Interrupted time.Time

	// unfinished is set unless the stretch ends as a turn does.
	unfinished bool
}

// TranscriptAt describes the transcript that an agent outside any sandbox names by that path.
func (a *Agent) TranscriptAt(file string) Transcript {
	if !filepath.IsAbs(file) {
		return Transcript{}
	}
	file = filepath.Clean(file)
	root := filepath.Dir(file)
	if a.transcripts.top != nil {
		root = a.transcripts.top(file)
	}
	return Transcript{root, strings.TrimPrefix(file[len(root):], "/")}
}

// MarkEnd returns the place where a transcript, which needn't exist yet, ends now. Its cost doesn't grow with the transcript.
func (a *Agent) MarkEnd(t Transcript) (Mark, error) {
	now := time.Now().UTC()
	m := Mark{At: now, Name: t.Name, Since: now}
	root, err := os.OpenRoot(t.Root)
	if err != nil {
		return m, unlessAbsent(err)
	}
	defer root.Close()
	f, err := openTranscript(root, t.Name)
	if err != nil {
		return m, unlessAbsent(err)
	}
	defer f.Close()
	m.Main = f.place(f.size)
	return m, nil
}

// ReadTranscript reads from one mark to another, and returns the mark from which the next reading must start, after an error too.
// The tokens of a transcript that is absent, or has been rewritten, are unknown.
// Just after the mark it may wait a second for the turn's last lines, so the agent must not be waiting for it.
func (a *Agent) ReadTranscript(t Transcript, from, to Mark) (Reading, Mark, error) {
	deadline := time.Now().Add(min(time.Until(to.At.Add(a.transcripts.lag)), a.transcripts.lag)) // the clock may have been set back
	for {
		isLast := !time.Now().Before(deadline)
		r, next, err := a.readOnce(t, from, to)
		if !r.unfinished || isLast {
			return r, next, err
		}
		time.Sleep(a.transcripts.lag / 20)
	}
}

func (a *Agent) readOnce(t Transcript, from, to Mark) (Reading, Mark, error) {
	next := to
	next.Since, next.Subagents = from.Since, maps.Clone(from.Subagents)
	if a.transcripts.read == nil || to.Name != t.Name {
		return Reading{}, to, nil
	}
	root, err := os.OpenRoot(t.Root)
	if err != nil {
		return Reading{}, next, unlessAbsent(err)
	}
	defer root.Close()
	f, err := openTranscript(root, t.Name)
	if err != nil {
		return Reading{}, next, unlessAbsent(err)
	}
	defer f.Close()

	r := newTally(a.transcripts.read)
	s := stretch{file: f, start: from.Main, end: to.Main, until: to.At}
	if from.Name != t.Name { // the agent has moved to a file that may have a past
		s.start, s.after = place{}, from.At
	}
	facts, err := r.readHead(f)
	if err == nil {
		next.Main, err = r.read(s, facts)
	}
	if err == nil {
		err = a.readSubagents(r, root, facts.session, from, &next)
	}
	if err != nil {
		return Reading{}, to, fmt.Errorf("can't read the transcript %s: %w", filepath.Join(t.Root, t.Name), err)
	}
	return r.result(), next, nil
}

// readSubagents adds what they wrote up to the time of next, and notes there how far it got.
func (a *Agent) readSubagents(r *tally, root *os.Root, session string, from Mark, next *Mark) error {
	dir, wanted := a.transcripts.subagents(next.Name, session)
	if info, err := root.Stat(dir); err != nil || !info.IsDir() {
		return unlessAbsent(err)
	}
	if next.Subagents == nil {
		next.Subagents = map[string]place{}
	}
	listed := 0
	return fs.WalkDir(root.FS(), dir, func(name string, d fs.DirEntry, err error) error {
		listed++
		switch {
		case err != nil:
			return unlessAbsent(err)
		case listed > maxListed || len(next.Subagents) > maxSubagents:
			r.spoilt = true
			return fs.SkipAll
		case d.IsDir() && name != dir && !wanted(name):
			return fs.SkipDir
		case d.IsDir() || name == next.Name || path.Ext(name) != ".jsonl" || !wanted(name):
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return unlessAbsent(err)
		}
		start, known := from.Subagents[name]
		if known && info.Size() == start.Offset || !known && info.ModTime().Add(clockGrain).Before(from.Since) {
			return nil
		}
		f, err := openTranscript(root, name)
		if err != nil {
			return unlessAbsent(err)
		}
		defer f.Close()
		facts, err := r.readHead(f)
		if err != nil || facts.parent != session && facts.sharesFolder {
			return err
		}
		s := stretch{file: f, ofSubagent: true, start: start, after: from.Since, until: next.At}
		next.Subagents[name], err = r.read(s, facts)
		return err
	})
}

// clockGrain is how far a file's time may be behind the clock.
const clockGrain = 2 * time.Second

func everyPath(string) bool { return true }

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// A transcriptFile is a plain file, and its size when it was opened.
type transcriptFile struct {
	*os.File
	size int64
}

// openTranscript doesn't wait for a pipe's writer.
func openTranscript(root *os.Root, name string) (transcriptFile, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return transcriptFile{}, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file", f.Name())
	}
	if err != nil {
		return transcriptFile{}, errors.Join(err, f.Close())
	}
	return transcriptFile{f, info.Size()}, nil
}

// place gives an offset that can't be read a digest that matches no other.
func (f transcriptFile) place(offset int64) place {
	if offset <= 0 {
		return place{}
	}
	tail := make([]byte, min(offset, 512))
	if _, err := io.ReadFull(io.NewSectionReader(f, offset-int64(len(tail)), offset), tail); err != nil {
		return place{Offset: offset}
	}
	digest := sha256.Sum256(tail)
	return place{offset, hex.EncodeToString(digest[:8])}
}

// has reports whether the file is still as it was at p.
func (f transcriptFile) has(p place) bool { return p.Offset <= f.size && f.place(p.Offset) == p }
