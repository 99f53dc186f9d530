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

const smallFile, largeFile = 64 << 10, 16 << 20

// withTokens returns the files of a folder that match a pattern and hold one of our tokens.
func withTokens(dir string, limit int64, patterns ...string) (paths []string) {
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
	return paths
}

// commonTokenFiles are those that every step could see.
func commonTokenFiles(o Options) []string {
	paths := slices.Concat(
		withTokens("/etc", smallFile, "environment", "profile.d/*", "default/countersign*", "countersign/*"),
		withTokens("/run/secrets", smallFile, "*", "*/*"),
		withTokens(o.WorkTree, smallFile, agent.Collect(func(a *agent.Agent) []string { return a.Login.RepoFiles })...),
	)
	for dir := cmp.Or(o.Dir, o.WorkTree); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		paths = append(paths, withTokens(dir, smallFile, ".env*", "*.env")...)
	}
	return outsideTree(o, paths)
}

// userTokenFiles matter only to a step that sees the user's home, or a part that the settings open.
func userTokenFiles(o Options) []string {
	userHome := proc.Getenv(o.Env, "HOME")
	return outsideTree(o, slices.Concat(
		withTokens(userHome, largeFile, ".*", "*.env"),
		withTokens(userHome, smallFile, "*", ".*/*"),
		withTokens(configHome(o.Env), smallFile, "*/*", "fish/conf.d/*"),
		withTokens(proc.Getenv(o.Env, "RUNNER_TEMP"), smallFile, "*"),
	))
}

// outsideTree leaves out the files of the job's tree, which are its work and stay as they are.
func outsideTree(o Options, paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return o.InTree != nil && o.InTree(path) })
}
