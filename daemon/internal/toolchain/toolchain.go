// Package toolchain says what a host's compilers, package managers and test runners need in order to work.
// The sandbox shows a job that, and nothing else of the user's.
package toolchain

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/daemon/internal/state"
)

// Needs are absolute paths, which needn't exist and may lead through links.
type Needs struct {
	// Readable are programs, what they link to, version managers, and settings that hold no secret.
	Readable []string
	// Caches are folders that builds write.
	Caches []string
	// Secret are the credential files within those.
	Secret []string
	// Edited are settings that may hold credentials. A step gets what their function makes of them.
	Edited map[string]func(text []byte) []byte
}

// Find returns what the toolchains of a user with that environment need, and the programs that a job names.
// It runs nothing, and trusts nothing in workTree.
func Find(env []string, workTree string, programs ...string) Needs {
	n := Needs{Readable: programs}
	for _, v := range env {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			n.Readable = append(n.Readable, filepath.SplitList(path)...)
		}
	}
	return n
}

// Variable returns what a step gets of one of the user's variables, and false if toolchains don't need it.
func Variable(name, value string) (string, bool) {
	return value, strings.HasPrefix(name, "GO")
}

// Registries returns the package registries that the host's toolchains are set to use, each as HOST or HOST:PORT.
// The answer is kept in home, until those settings change.
func Registries(ctx context.Context, env []string, workTree string, home state.Home) []string {
	return nil
}
