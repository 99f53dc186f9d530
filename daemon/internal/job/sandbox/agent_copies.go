package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

const maxChoices = 1 << 20

// planCopies gives an agent its copies of the user's files, with our hooks and, in a session, what was chosen in earlier ones.
func (s *Sandbox) planCopies(f *agentFiles, needs agent.Needs, o Options) (err error) {
	for _, c := range needs.Copies {
		if s.opens(fspath.Real(c.Path)) {
			c.Text, c.Err, c.Choices = c.Whole, nil, ""
		}
		text := c.Text
		if o.Session && c.Choices != "" && o.Repository != "" {
			file := storeOf(filepath.Join(o.Repository, "choices"), c.Path)
			note, _ := durable.ReadFile(file, maxChoices) // the first session has none
			text = c.With(note)
			f.atEnd = append(f.atEnd, func() error { return f.keepChoices(c, file) })
		}
		err = errors.Join(err, c.Err, s.giveCopy(f, c.Path, text))
	}
	return err
}

func (s *Sandbox) giveCopy(f *agentFiles, path string, text []byte) error {
	rules := s.admit(given, path)
	if len(text) == 0 || len(rules) == 0 || rules[len(rules)-1].Kind != given {
		f.rules = append(f.rules, slices.DeleteFunc(rules, func(r rule) bool { return r.Kind == given })...)
		return nil
	}
	source, err := s.save(path, text)
	rules[len(rules)-1].Source = source
	f.rules, f.copies[endOf(rules)] = append(f.rules, rules...), source
	return err
}

// withCopies keeps the rules for a file of the user's from putting that in the place of the agent's copy.
// The copy of a protected file is read-only too, except in a session, where the agent saves a person's choices there.
func (f *agentFiles) withCopies(rules []rule) (kept []rule) {
	for _, r := range rules {
		source, isCopy := f.copies[r.Path]
		switch {
		case !isCopy || r.Kind == given || r.Kind == hidden:
		case r.Kind == protected && !f.session:
			r.Source = source
		default:
			continue
		}
		kept = append(kept, r)
	}
	return kept
}

// leftAt returns what the agent has left in a file of its home.
func (f *agentFiles) leftAt(path string, limit int) []byte {
	root, err := os.OpenRoot(ownPath(f.layer, "/"))
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	// If the user's is a link, the agent may have replaced that, or written through it.
	if text := readCopy(root, filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path))[1:], limit); text != nil {
		return text
	}
	return readCopy(root, fspath.Real(path)[1:], limit)
}

// keepChoices notes them for this repository's later sessions. The user's own file would let a job trust itself outside.
func (f *agentFiles) keepChoices(c agent.Copy, file string) error {
	text := f.leftAt(c.Path, largeFile)
	note := c.Chosen(text)
	if len(text) == 0 || note == nil || len(note) > maxChoices {
		return nil
	}
	if err := errors.Join(durable.MkdirAll(filepath.Dir(file)), durable.WriteFile(file, note)); err != nil {
		return fmt.Errorf("keeping what was chosen in %s: %w", c.Path, err)
	}
	return nil
}
