package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// ownTokens has a pattern for each prefix, since a search for a literal is quick.
// A mention of the prefix alone, as in a task, is no token.
var ownTokens = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, prefix := range redact.OwnPrefixes() {
		patterns = append(patterns, regexp.MustCompile(prefix+`\w{20,}`))
	}
	return patterns
})

func holdsToken(text []byte) bool {
	return slices.ContainsFunc(ownTokens(), func(token *regexp.Regexp) bool { return token.Match(text) })
}

// withoutTokens leaves a word in each token's place, so that a script still parses.
func withoutTokens(text []byte) []byte {
	for _, token := range ownTokens() {
		text = token.ReplaceAll(text, []byte("hidden-by-countersign"))
	}
	return text
}

// tokenFiles returns the files that hold one of our tokens, of those where people
// and CI systems save one. Files of the job's tree are its work, and stay as they are.
func tokenFiles(o Options) (paths []string) {
	const small, large = 64 << 10, 16 << 20
	search := func(dir string, limit int64, patterns ...string) {
		for _, pattern := range patterns {
			names, _ := fs.Glob(os.DirFS(dir), pattern)
			for _, name := range names {
				path := filepath.Join(dir, name)
				if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
					continue
				}
				if text, _ := os.ReadFile(path); holdsToken(text) {
					paths = append(paths, realPaths(path)...)
				}
			}
		}
	}
	userHome := proc.Getenv(o.Env, "HOME")
	search(userHome, large, ".*", "*.env")
	search(userHome, small, "*", ".*/*")
	search(configHome(o.Env), small, "*/*", "fish/conf.d/*")
	search(proc.Getenv(o.Env, "RUNNER_TEMP"), small, "*")
	search("/etc", small, "environment", "profile.d/*", "default/countersign*", "countersign/*")
	search("/run/secrets", small, "*", "*/*")
	for dir := cmp.Or(o.Dir, o.WorkTree); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		search(dir, small, ".env*", "*.env")
	}
	search(o.WorkTree, small, agent.Collect(func(a *agent.Agent) []string { return a.Login.RepoFiles })...)
	return slices.DeleteFunc(paths, func(path string) bool { return o.InTree != nil && o.InTree(path) })
}
