package e2e

import (
	"os"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/cli"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/sandbox"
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
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return false
	}
	defer func() { _ = durable.RemoveAll(dir) }()
	box, err := sandbox.New(sandbox.Options{WorkTree: dir, State: dir + "/state", Scratch: dir + "/state"})
	return os.Getenv("CI") != "" || err == nil && box.Check(sandbox.Step{Layer: "probe"}) == nil
})
