package repopolicy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
)

const (
	movedFile = "moved.json"
	// startPrefix and a job's id name the file of where the refs were when it began.
	startPrefix = "start-"
	// headPrefix and a git folder name that worktree's HEAD among the refs.
	headPrefix  = "HEAD "
	maxRefsFile = 256 << 20
)

// A move is what jobs did to one ref. It is forgotten once somebody else moves that ref.
type move struct {
	// From is "" for a ref that a job made, and To for one that it deleted.
	From string `json:"from"`
	To   string `json:"to"`
	// Start is the newest commit that no job made, of those that the job started on.
	Start string `json:"start"`
	// Old is set when To is a commit that was there before, so that no job made it.
	Old bool `json:"old"`
}

// A start is where the refs were, as far as they can be believed, when a job began.
type start struct {
	Refs git.Refs `json:"refs"`
	// HeadKey tells the job's HEAD from that of another worktree.
	HeadKey string `json:"head_key"`
	Head    string `json:"head"`
	Trusted string `json:"trusted_head"`
}

// moves is the host's memory of the refs that jobs have moved in one repository.
type moves struct {
	home       state.Home
	dir, jobID string
	byRef      map[string]move
	own        start
	// believed has the values of refs that a remote has confirmed.
	believed git.Refs
}

// loadMoves takes the work tree's git folder and the common one.
func loadMoves(h state.Home, gitDirs []string, now git.Position, jobID string) (*moves, error) {
	m := &moves{home: h, dir: h.Repository(gitDirs[1]), jobID: jobID, believed: git.Refs{}}
	m.own = start{Refs: maps.Clone(now.Refs), HeadKey: headPrefix + gitDirs[0], Head: now.Head}
	err := m.update(now, false)
	m.own.Trusted = m.trustedHead(now.Head)
	return m, err
}

// Unmoved returns a name for the commit that a revision named before this host's jobs moved its ref.
// That is rev itself if they didn't, and "" if one of them made the ref.
func Unmoved(ctx context.Context, h state.Home, history git.History, rev string) (string, error) {
	now, gitDirs, err := history.Position(ctx)
	if err != nil {
		return "", err
	}
	m, err := loadMoves(h, gitDirs, now, "")
	if err != nil {
		return "", err
	}
	name, suffix := splitRevision(rev)
	trusted := m.trusted(now.Refs)
	is, was := now.Refs[now.Refs.Target(now.Refs.Find(name))], trusted[trusted.Target(trusted.Find(name))]
	switch {
	case is == was, strings.HasPrefix(now.Refs.Find(name), "refs/heads/") && onRemote(trusted, is): // as after a pull
		return rev, nil
	case was == "":
		return "", nil
	}
	return was + suffix, nil
}

// splitRevision parts a name from the steps back that follow it, as in main~2.
func splitRevision(rev string) (name, suffix string) {
	if end := strings.IndexAny(rev, "~^"); end > 0 {
		return rev[:end], rev[end:]
	}
	return rev, ""
}

// update takes in what other jobs have moved by now and, if it has ended, this one. It stores the moves of those that are over.
func (m *moves) update(now git.Position, ended bool) error {
	m.byRef = map[string]move{}
	files, err := os.ReadDir(m.dir)
	if len(files) == 0 {
		return durable.UnlessAbsent(err)
	}
	unlock, err := m.home.Lock("refs")
	if err != nil {
		return err
	}
	defer unlock()
	stored := map[string]move{}
	if err := readJSON(filepath.Join(m.dir, movedFile), &stored); err != nil {
		return err
	}
	before := maps.Clone(stored)

	var over []string
	var running []start
	for _, file := range files {
		id, isStart := strings.CutPrefix(file.Name(), startPrefix)
		if !isStart {
			continue
		}
		s := m.own
		if id != m.jobID || !ended {
			s = start{}
			if err := readJSON(filepath.Join(m.dir, file.Name()), &s); err != nil {
				return err
			}
		}
		if _, err := os.Stat(filepath.Join(m.home.Running(), id)); err == nil && id != m.jobID {
			running = append(running, s)
		} else {
			m.add(stored, s, now)
			over = append(over, file.Name())
		}
	}
	maps.DeleteFunc(stored, func(ref string, mv move) bool {
		return !strings.HasPrefix(ref, headPrefix) && now.Refs[ref] != mv.To || mv.From == mv.To || mv.To != "" && m.believed[ref] == mv.To
	})
	if !maps.Equal(stored, before) {
		if err := writeJSON(filepath.Join(m.dir, movedFile), stored); err != nil {
			return err
		}
	}
	for _, name := range over {
		err = errors.Join(err, durable.UnlessAbsent(os.Remove(filepath.Join(m.dir, name))))
	}
	m.byRef = stored
	for _, s := range running {
		m.add(m.byRef, s, now)
	}
	return err
}

// add puts down to a job all that has moved since its start.
func (m *moves) add(byRef map[string]move, s start, now git.Position) {
	old := map[string]bool{}
	for _, id := range unmoved(s.Refs, byRef) {
		old[id] = true
	}
	note := func(ref, from, to string) {
		earlier, moved := byRef[ref]
		if from == to || moved && earlier.To == to {
			return
		}
		if moved && earlier.To == from {
			from = earlier.From
		}
		byRef[ref] = move{From: from, To: to, Start: s.Trusted, Old: old[to]}
	}
	for _, refs := range []git.Refs{s.Refs, now.Refs} {
		for ref := range refs {
			note(ref, s.Refs[ref], now.Refs[ref])
		}
	}
	if s.HeadKey == m.own.HeadKey {
		note(s.HeadKey, s.Head, now.Head)
	}
}

// trusted returns refs as they were before any job moved them.
func (m *moves) trusted(refs git.Refs) git.Refs { return unmoved(refs, m.byRef) }

func unmoved(refs git.Refs, byRef map[string]move) git.Refs {
	refs = maps.Clone(refs)
	for ref, mv := range byRef {
		if refs[ref] == mv.To {
			refs[ref] = mv.From
		}
	}
	maps.DeleteFunc(refs, func(ref, value string) bool { return value == "" || strings.HasPrefix(ref, headPrefix) })
	return refs
}

// trustedHead returns head or, if a job left the work tree or a branch there, the commit that that job could trust.
func (m *moves) trustedHead(head string) string {
	for _, ref := range slices.Sorted(maps.Keys(m.byRef)) {
		mv := m.byRef[ref]
		if mv.To == head && head != "" && !mv.Old && (ref == m.own.HeadKey || strings.HasPrefix(ref, "refs/heads/")) {
			return mv.Start
		}
	}
	return head
}

// believe takes a ref's value as no job's doing.
func (m *moves) believe(ref, value string) {
	delete(m.byRef, ref)
	m.own.Refs[ref] = value
	m.believed[ref] = value
}

func (m *moves) begin() error {
	if err := writeJSON(filepath.Join(m.dir, startPrefix+m.jobID), m.own); err != nil {
		return fmt.Errorf("can't note where the refs are, so the job did not start: %w", err)
	}
	return nil
}

func (m *moves) end(now git.Position) error { return m.update(now, true) }

func readJSON(path string, into any) error {
	text, err := durable.ReadFile(path, maxRefsFile)
	if err == nil {
		err = json.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true))
	}
	if err := durable.UnlessAbsent(err); err != nil {
		return fmt.Errorf("can't read %s, which lists the refs that jobs have moved; "+
			"fetch the reviewed branch, and remove that file: %w", path, err)
	}
	return nil
}

func writeJSON(path string, v any) error {
	text, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text)
}
