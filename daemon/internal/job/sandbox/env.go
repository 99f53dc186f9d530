package sandbox

import (
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/toolchain"
	"github.com/countersign/countersign/shared/record"
)

// basicVariables say who and where the user is, and how their terminal works. All patterns here are for [path.Match].
var basicVariables = strings.Fields(`
	PATH HOME USER LOGNAME SHELL PWD HOSTNAME TMPDIR TZ LANG LANGUAGE LC_* XDG_*_HOME XDG_*_DIRS XDG_RUNTIME_DIR
	TERM TERMINFO TERMINFO_DIRS COLORTERM TERM_PROGRAM TERM_PROGRAM_VERSION COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
	EDITOR VISUAL PAGER CI GITHUB_ACTIONS SOURCE_DATE_EPOCH EMAIL GIT_AUTHOR_* GIT_COMMITTER_*
	GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_CEILING_DIRECTORIES GIT_DISCOVERY_ACROSS_FILESYSTEM
	GIT_ALLOW_PROTOCOL GIT_TERMINAL_PROMPT GIT_LFS_SKIP_SMUDGE GIT_EDITOR GIT_PAGER
	KOLO_HOME KOLO_INTEGRITY GORACE`)

// ownVariables are those that a job gives its steps. Others with our prefix are the user's.
var ownVariables = strings.Fields(`COUNTERSIGN_TASK COUNTERSIGN_JOB_ID COUNTERSIGN_ROUND COUNTERSIGN_FEEDBACK COUNTERSIGN_*_FILE`)

// proxyVariables matter only on the open network. Otherwise the host goes through the proxy, and the step needn't know its password.
var proxyVariables = strings.Fields(`HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy`)

// MatchesAny reports whether a name fits one of some patterns for [path.Match].
func MatchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // one that is malformed opens nothing
		return matches
	})
}

// environment returns what a step gets of env. The list closes only what is the user's: a
// variable that the daemon has set or changed for the step passes. No token of ours ever does.
func (s *Sandbox) environment(step Step, env []string) (given []string) {
	for _, v := range env {
		if holdsToken([]byte(v)) {
			continue
		}
		name, value, _ := strings.Cut(v, "=")
		cleaned, needed := toolchain.Variable(name, value)
		switch {
		case s.lists(step, name):
			given = append(given, v)
		case needed: // even if the daemon has changed it, since what it left of MAVEN_OPTS is still the user's
			given = append(given, name+"="+cleaned)
		case !slices.Contains(s.userEnv, v) || step.Role == Git && s.setForGit(name, env):
			given = append(given, v)
		}
	}
	return given
}

// setForGit reports whether the daemon set a variable for its own git, though the user's has the same value.
// Of the user's, it keeps only those that lead to their settings and logins.
func (s *Sandbox) setForGit(name string, env []string) bool {
	if name == "GIT_CONFIG_COUNT" {
		return proc.Getenv(env, "GIT_CONFIG_KEY_0") != proc.Getenv(s.userEnv, "GIT_CONFIG_KEY_0")
	}
	return strings.HasPrefix(name, "GIT_") && len(git.WithoutGit([]string{name + "="})) == 0
}

func (s *Sandbox) lists(step Step, name string) bool {
	return step.Role == Delivery || MatchesAny(basicVariables, name) || MatchesAny(ownVariables, name) ||
		MatchesAny(s.openVariables, name) || MatchesAny(s.needsOf(step).Variables, name) ||
		s.network == record.NetworkAllow && slices.Contains(proxyVariables, name)
}

// WithheldVariables names the user's variables that a step doesn't get.
func (s *Sandbox) WithheldVariables(step Step) (names []string) {
	for _, v := range s.userEnv {
		if name, _, _ := strings.Cut(v, "="); !holdsToken([]byte(v)) && s.environment(step, []string{v}) == nil {
			names = append(names, name)
		}
	}
	return names
}
