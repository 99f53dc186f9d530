package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// sockets hides the host's Unix sockets, through which Docker or systemd would
// run anything. A read-only mount doesn't stop a connection.
func sockets(o Options) []rule {
	rules := []rule{{Kind: emptied, Path: "/run"}}
	agent := rulesFor(shown, proc.Getenv(o.Env, "SSH_AUTH_SOCK"))
	table, _ := os.ReadFile("/proc/net/unix") // without /proc there is no sandbox
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok && !seen[path] {
			seen[path] = true
			if info, err := os.Stat("/" + path); err == nil && info.Mode().Type() == os.ModeSocket {
				rules = append(rules, rulesFor(hidden, "/"+path)...)
			}
		}
	}
	if len(agent) > 0 {
		rules = slices.DeleteFunc(rules, func(r rule) bool { return r.Path == endOf(agent) })
		rules = append(rules, agent...)
	}
	for _, path := range []string{"/etc/resolv.conf", "/run/current-system", "/run/secrets"} {
		if found := rulesFor(shown, path); len(found) > 0 && fspath.Inside(filepath.Dir(endOf(found)), "/run") {
			rules = append(rules, found...)
		} else if len(found) > 0 && fspath.Inside(path, "/run") {
			rules = append(rules, rule{shown, path, endOf(found)})
		}
	}
	if hook := rulesFor(shown, o.Hook); len(hook) > 0 {
		rules = append(rules, rule{shown, HookSocket, endOf(hook)})
	}
	return rules
}
