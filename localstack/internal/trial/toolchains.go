package trial

import (
	"os/exec"
	"strings"

	"github.com/countersign/countersign/localstack/internal/programs"
)

// Toolchains returns variables by which countersign and the test runners work, offline, in an empty home folder.
// The system's own runners come before a version manager's, which are slow to start.
func Toolchains(countersign string) []string {
	ask := func(program string, args ...string) string {
		answer, _ := exec.Command(program, args...).Output() // a runner may be missing
		return strings.TrimSpace(string(answer))
	}
	path := programs.SearchPath(countersign, ask("go", "env", "GOROOT")+"/bin/go",
		ask("rustc", "--print", "sysroot")+"/bin/cargo", "/usr/bin/python3")
	return []string{"PATH=" + path, "GOCACHE=" + ask("go", "env", "GOCACHE"), "GOPROXY=off", "npm_config_update_notifier=false"}
}
