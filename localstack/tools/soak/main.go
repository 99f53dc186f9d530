// Command soak runs hosts and webhooks against countersign-local while faults
// strike them all. Then it checks that each acknowledged record is in its chain exactly
// once, that every chain and audit log verifies, and that the views equal the chains.
//
// `make soak` runs it from the checkout. It uses only loopback and a temporary folder.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

func main() {
	p := plan{settle: time.Minute, out: os.Stdout}
	flag.Uint64Var(&p.seed, "seed", 1, "fixes the faults and each host's choices, though not their timing")
	flag.IntVar(&p.records, "records", 10_000, "go on until this many records are acknowledged")
	flag.IntVar(&p.faults, "faults", 200, "and until this many faults have struck")
	flag.IntVar(&p.orgs, "orgs", 2, "the number of orgs")
	flag.IntVar(&p.hosts, "hosts", 4, "the number of hosts, shared among the orgs")
	flag.StringVar(&p.sandbox, "sandbox", "auto", "what each job's --sandbox is; macOS needs none")
	timeout := flag.Duration("timeout", 30*time.Minute, "fail after this long")
	flag.Parse()
	if flag.NArg() > 0 || p.records < 1 || p.faults < 0 || p.orgs < 1 || p.hosts < p.orgs {
		fmt.Fprintln(os.Stderr, "soak: give only flags, with at least one record, one org, and a host for each org; -help lists them")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := inScratch(ctx, p, *timeout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak failed:", err)
		os.Exit(1)
	}
}

// inScratch keeps its folder after a failure, as evidence. The end of wanted is no failure of the product.
func inScratch(wanted context.Context, p plan, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(wanted, timeout, fmt.Errorf("it did not finish within -timeout %v", timeout))
	defer cancel()
	dir, err := os.MkdirTemp("", "countersign-soak")
	if err != nil {
		return err
	}
	bin := binDir(filepath.Join(dir, "bin"))
	if err = bin.build(ctx); err == nil {
		err = soak(ctx, p, bin, dir)
	}
	if err != nil && wanted.Err() == nil {
		return fmt.Errorf("%w\nThe hosts' files and the control plane's log are kept in %s", err, dir)
	}
	return errors.Join(context.Cause(wanted), os.RemoveAll(dir))
}
