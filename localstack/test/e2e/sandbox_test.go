package e2e

import (
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/cli"
)

const envNoSandbox = "NO_SANDBOX"

// countersign is the real command, but for the flag that [envNoSandbox] adds.
func countersign() {
	if len(os.Args) > 1 && os.Args[1] == "run" && os.Getenv(envNoSandbox) != "" {
		os.Args = slices.Insert(os.Args, 2, "--sandbox=none")
	}
	os.Exit(cli.Main())
}

// hasSandbox is always true in CI, where a missing sandbox must fail the tests and not skip them.
var hasSandbox = sync.OnceValue(func() bool {
	probe := exec.Command("unshare", "--user", "--map-root-user", "--mount", "true")
	return os.Getenv("CI") != "" || probe.Run() == nil
})
