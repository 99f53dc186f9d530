package members

import (
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/agent"
)

// A Glimpse is a personal settings file at one moment.
type Glimpse struct {
	// Bytes is the SHA-256 of the file, and empty if the file is absent or empty. Members is the [File]'s.
	Bytes   string `json:"bytes,omitzero"`
	Members string `json:"members"`
}

// Personal takes the agents' personal settings at the top of a work tree, by their paths from there.
// It leaves out one that can't be read.
func Personal(top string) map[string]Glimpse {
	found := map[string]Glimpse{}
	for _, a := range agent.All {
		if a.Settings.Personal == "" {
			continue
		}
		text, err := agent.ReadFile(filepath.Join(top, a.Settings.Personal))
		if err != nil {
			continue
		}
		g := Glimpse{Members: Read(a, text).SHA256}
		if len(text) > 0 {
			g.Bytes = Sum(text)
		}
		found[a.Settings.Personal] = g
	}
	return found
}
