package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
)

var (
	// logins are refreshed by their agents, which spends the old token, so these writes must last.
	logins = []struct{ setting, folder, file string }{
		{"CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"}, {"CODEX_HOME", ".codex", "auth.json"}, {"GEMINI_CLI_HOME", "", ".gemini/oauth_creds.json"},
	}

	// cacheSettings name folders that builds and agents write, in case they lie outside the home folder.
	cacheSettings = []string{
		"TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "RUNNER_TEMP",
		"GOPATH", "GOCACHE", "GOMODCACHE", "GOTMPDIR", "npm_config_cache", "NPM_CONFIG_CACHE", "PNPM_HOME",
		"CARGO_HOME", "RUSTUP_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GRADLE_USER_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME",
	}

	// sshIncludes must belong to root or the user, and root's files look foreign in a user namespace.
	sshIncludes = []string{"/etc/ssh/ssh_config.d/*", "/etc/crypto-policies/back-ends/openssh.config"}

	privateState = []string{"secrets", "jobs", "running", "spool", "undelivered", "audit"}
	otherState   = []string{"integrity", "locks"}
)

func getenv(env []string, name string) string {
	for _, v := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

// planHost makes the rules that don't depend on the work tree.
func (s *Sandbox) planHost(o Options) error {
	userHome := getenv(o.Env, "HOME")
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.always = slices.Concat(
		present(protected, o.Protected...), present(protected, self, o.State),
		present(hidden, o.Hidden...), present(masked, tokenFiles(o)...), sockets(o),
	)
	for _, name := range slices.Concat(privateState, otherState) {
		dir, k := filepath.Join(o.State, name), protected
		if slices.Contains(privateState, name) {
			k = hidden
		}
		// A folder that came later would not be covered.
		if err := durable.MkdirAll(dir); err != nil {
			return err
		}
		s.always = append(s.always, present(k, dir)...)
	}
	for _, name := range privateState { // the user may have a second host in the usual place
		s.always = append(s.always, present(hidden, filepath.Join(userHome, ".kolo", name))...)
	}
	s.always = append(s.always, present(protected, filepath.Join(o.State, "config.json5"))...)
	if os.Getuid() != 0 {
		s.always = append(s.always, present(copied, glob(sshIncludes...)...)...)
	}

	s.discard = present(discarded, userHome, "/tmp", "/var/tmp")
	for _, name := range cacheSettings {
		s.discard = append(s.discard, present(discarded, filepath.SplitList(getenv(o.Env, name))...)...)
	}
	for _, login := range logins {
		dir := cmp.Or(getenv(o.Env, login.setting), filepath.Join(userHome, login.folder))
		s.extra = append(s.extra, present(writable, filepath.Join(dir, login.file))...)
	}
	for _, path := range o.Writable {
		rules, err := resolve(writable, path)
		if err != nil {
			return fmt.Errorf("sandbox.writable: %w; create it, or take it off the list", err)
		}
		s.extra = append(s.extra, rules...)
	}
	return nil
}

// planWork makes the rules for the work tree and its git folders.
func (s *Sandbox) planWork(o Options) error {
	for _, dir := range append([]string{o.WorkTree}, o.GitDirs...) {
		rules, err := resolve(writable, dir)
		if err != nil {
			return err
		}
		s.work = append(s.work, rules...)
	}
	tree := last(present(writable, o.WorkTree))
	for _, r := range present(protected, "/", getenv(o.Env, "HOME"), o.State) {
		if r.Kind == protected && r.Path == tree {
			return fmt.Errorf("the agent would be able to write all of %s; run the job in a folder of its own", tree)
		}
	}
	for _, r := range s.always {
		if r.Kind == hidden && within(r.Path, tree) {
			return fmt.Errorf("the work tree lies in %s, which is hidden from jobs; run the job elsewhere", r.Path)
		}
	}
	if info, err := os.Lstat(filepath.Join(tree, ".git")); err == nil && !info.IsDir() {
		s.always = append(s.always, present(protected, filepath.Join(tree, ".git"))...) // it names the git folder
	}
	for _, dir := range o.GitDirs {
		s.protectGit(last(present(writable, dir)))
	}
	return nil
}

// planRemotes keeps remotes out of the layers, where a push would succeed and then be lost.
func (s *Sandbox) planRemotes(dirs []string) {
	lasting := slices.Concat(s.work, s.extra)
	for _, dir := range dirs {
		rules := present(protected, dir)
		if len(rules) > 0 && !slices.ContainsFunc(lasting, func(r rule) bool { return r.Kind == writable && within(r.Path, last(rules)) }) {
			s.discard = append(s.discard, rules...)
		}
	}
}

// sockets hides the host's Unix sockets, through which Docker or systemd would
// run anything. A read-only mount doesn't stop a connection.
func sockets(o Options) []rule {
	rules := []rule{{Kind: emptied, Path: "/run"}}
	agent := present(shown, getenv(o.Env, "SSH_AUTH_SOCK"))
	table, _ := os.ReadFile("/proc/net/unix") // without /proc there is no sandbox
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok && !seen[path] {
			seen[path] = true
			if info, err := os.Stat("/" + path); err == nil && info.Mode().Type() == os.ModeSocket {
				rules = append(rules, present(hidden, "/"+path)...)
			}
		}
	}
	if len(agent) > 0 {
		rules = slices.DeleteFunc(rules, func(r rule) bool { return r.Path == last(agent) })
		rules = append(rules, agent...)
	}
	for _, path := range []string{"/etc/resolv.conf", "/run/current-system", "/run/secrets"} {
		if found := present(shown, path); len(found) > 0 && strings.HasPrefix(last(found), "/run/") {
			rules = append(rules, found...)
		} else if len(found) > 0 && strings.HasPrefix(path, "/run/") {
			rules = append(rules, rule{shown, path, last(found)})
		}
	}
	if hook := present(shown, o.Hook); len(hook) > 0 {
		rules = append(rules, rule{shown, HookSocket, last(hook)})
	}
	return rules
}

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		paths = append(paths, found...)
	}
	return paths
}
