//go:build unix

// Command countersign runs, signs and verifies coding agents' jobs on a host.
package main

import (
	"os"

	"github.com/countersign/countersign/daemon/cli"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
)

func main() {
	sandbox.Enter()
	proc.Enter()
	os.Exit(cli.Main())
}
