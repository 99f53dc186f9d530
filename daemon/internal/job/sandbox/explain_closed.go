package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/saved"
)

// explainClosed names the secret files, sockets and devices that a step lacked, and that its command or output mentions.
func (s *Sandbox) explainClosed(step Step, text string) (notes []string) {
	const most = 3
	words := map[string]bool{}
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`:,;=()[]{}<>$", r) }
	for word := range strings.FieldsFuncSeq(text, separates) {
		word = strings.TrimRight(word, ".")
		words[word], words[filepath.Base(word)] = true, true
	}
	mentioned := func(word string) bool { return words[word] }
	for _, path := range s.blanked(step) {
		if len(notes) < most && (mentioned(filepath.Base(path)) || slices.ContainsFunc(variablesIn(path), mentioned)) {
			notes = append(notes, fmt.Sprintf("the sandbox shows the secret file %q as empty, and keeps it and its folder in place; "+
				"to open it, list it under sandbox.readable in config.json5", path))
		}
	}
	opened := s.sockets.openings(step)
	for _, word := range slices.Sorted(maps.Keys(words)) {
		if len(notes) >= most || !filepath.IsAbs(word) || !isSocketOrDevice(word) || isUsualDevice(word) {
			continue
		}
		if path := fspath.Real(word); !slices.ContainsFunc(opened, func(o opening) bool { return o.Path == path }) {
			notes = append(notes, fmt.Sprintf("the sandbox withheld %q; to open it, and all that it can do, "+
				"list it under sandbox.sockets in config.json5", filepath.Clean(word)))
		}
	}
	return notes
}

// isUsualDevice reports whether every step has a device of that name.
func isUsualDevice(path string) bool {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/dev/"), "/")
	usual := strings.Fields(`null zero full random urandom tty console pts ptmx fd stdin stdout stderr`)
	return slices.Contains(usual, name) || fspath.Inside(path, "/proc")
}

// variablesIn returns the names that a .env file sets.
func variablesIn(path string) (names []string) {
	if !isEnvName(strings.ToLower(filepath.Base(path))) {
		return nil
	}
	file, _, err := durable.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := saved.ReadAll(file, 1<<20) // only advice depends on it
	for line := range strings.Lines(string(text)) {
		if name, _, ok := strings.Cut(strings.TrimPrefix(line, "export "), "="); ok && len(name) > 2 {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
