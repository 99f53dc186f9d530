//go:build unix

// Command countersign runs, signs and verifies coding agents' jobs on a host.
package main

import (
	"os"

	"github.com/countersign/countersign/daemon/cli"
)

func main() { os.Exit(cli.Main()) }
