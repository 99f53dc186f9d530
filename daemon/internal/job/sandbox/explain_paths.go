package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// explainPaths names the host's files that a step lacked, and that its output mentions.
func (s *Sandbox) explainPaths(step Step, text string) []string {
	const most, mostTried = 3, 100
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`‘’:,;=()[]{}<>", r) }
	// No line of sandbox.readable opens what is hidden, and a step's own temporary files may have namesakes.
	secret, own := pathsOf(hidden, s.always), pathsOf(private, s.own)
	tried := map[string]bool{}
	var lacking []string
	for word := range strings.FieldsFuncSeq(text, separates) {
		path := s.pathNamedBy(strings.TrimRight(word, "."))
		if path == "" || tried[path] || fspath.Inside(path, s.tree) || !exists(path) {
			continue
		}
		tried[path] = true
		real := fspath.Real(path)
		if !insideAny(real, secret) && !slices.Contains(own, real) && !isSocketOrDevice(path) && s.Lacks(step, path) {
			lacking = append(lacking, path)
		}
		if len(lacking) == most || len(tried) == mostTried {
			break
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the sandbox doesn't show %q; list what the step needs under sandbox.readable in config.json5", lacking)}
}

// pathNamedBy returns the absolute path that a word may stand for, or "". One that starts with ../ is taken from the work tree's top.
func (s *Sandbox) pathNamedBy(word string) string {
	switch {
	case filepath.IsAbs(word):
		return filepath.Clean(word)
	case strings.HasPrefix(word, "../"):
		return filepath.Join(s.tree, word)
	case strings.HasPrefix(word, "~/") && s.home != "":
		return filepath.Join(s.userHome, word[1:])
	}
	return ""
}
