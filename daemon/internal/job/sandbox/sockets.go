package sandbox

import (
	"os"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// sockets hides the host's Unix sockets, through which Docker or systemd would
// run anything. A read-only mount doesn't stop a connection.
func sockets(o Options) []rule {
	rules := []rule{{Kind: emptied, Path: "/run"}}
	agent := present(shown, proc.Getenv(o.Env, "SSH_AUTH_SOCK"))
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
