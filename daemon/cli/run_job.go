package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

// jobFlags are those that `run` and `test` share.
type jobFlags struct {
	guard, jobID, source, submittedBy, idempotencyKey, policyRef string
	guardInPlace, fullCheckout                                   bool
	sandbox, network                                             string
	variables, hosts                                             []string
}

func (f *jobFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.guard, "guard", "", "the shell `CMD` that checks the result (default: the project's)")
	flags.BoolVar(&f.guardInPlace, "guard-in-place", false, "run the guard in the work tree, ignored files included")
	flags.BoolVar(&f.fullCheckout, "full-checkout", false, "write every file of the guard's checkout, for a suite that an overlay breaks")
	flags.StringVar(&f.sandbox, "sandbox", "auto", "`MODE` auto, or none, which leaves the signing key within the job's reach")
	flags.StringVar(&f.network, "network", record.NetworkListed, "`MODE` listed, allow for any host, or deny for none")
	flags.StringArrayVar(&f.hosts, "allow-host", nil, "let every step reach this `HOST`, or HOST:PORT; repeat it for more")
	flags.StringArrayVar(&f.variables, "env", nil, "give every step the variable of this `NAME`; repeat it for more")
	flags.StringVar(&f.policyRef, "policy-ref", "",
		"the `REF` whose policy files and tests count as reviewed (default: origin/HEAD, origin/main or origin/master, else HEAD)")
	flags.StringVar(&f.jobID, "job-id", "", "the job's `ID` (default: a new one)")
	flags.StringVar(&f.idempotencyKey, "idempotency-key", "", "allow only one record with this `KEY`")
	flags.StringVar(&f.source, "source", "", "`WHERE` the task came from (default: the GitHub Actions run)")
	flags.StringVar(&f.submittedBy, "submitted-by", "", "`WHO` asked (default: who started the GitHub Actions run, else the host's owner)")
}

func (f jobFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("guard") && strings.TrimSpace(f.guard) == "":
		return errors.New("--guard is empty; give the command that checks the result, such as 'make test'")
	case len(f.guard) > record.MaxCommand:
		return fmt.Errorf("--guard is over the limit of %d KiB; put it in a script in the repository", record.MaxCommand>>10)
	case given("policy-ref") && strings.TrimSpace(f.policyRef) == "":
		return errors.New("--policy-ref is empty; name a branch, tag or commit, or leave it out")
	case given("job-id") && !record.ValidID(f.jobID):
		return errors.New(`--job-id must be ` + record.IDRule + `, and not "unknown"`)
	case f.sandbox != "auto" && f.sandbox != record.RuntimeNone:
		return errors.New("--sandbox must be auto or none")
	case !slices.Contains([]string{record.NetworkListed, record.NetworkAllow, record.NetworkDeny}, f.network):
		return errors.New("--network must be listed, allow or deny")
	case f.sandbox == record.RuntimeNone && given("network") && f.network != record.NetworkAllow:
		return fmt.Errorf("--network %s needs the sandbox; leave out --sandbox none", f.network)
	case f.network == record.NetworkDeny && len(f.hosts) > 0:
		return errors.New("--allow-host opens nothing under --network deny; leave out one of them")
	case slices.ContainsFunc(f.variables, func(name string) bool { return name == "" || strings.ContainsAny(name, "=, ") }):
		return errors.New("--env takes the name of one variable; set its value before `countersign`")
	}
	return nil
}

func (f jobFlags) request() host.RunRequest {
	req := host.RunRequest{NoSandbox: f.sandbox == record.RuntimeNone, Network: f.network, Variables: f.variables, Hosts: f.hosts}
	req.ID, req.PolicyRef = f.jobID, f.policyRef
	req.Guard, req.GuardInPlace, req.FullCheckout = f.guard, f.guardInPlace, f.fullCheckout
	req.Intent.IdempotencyKey = record.Known(f.idempotencyKey)
	req.Source, req.SubmittedBy = f.source, f.submittedBy
	return req
}

// outliveReaders keeps a reader that has gone, as in `| head`, from costing a record.
func outliveReaders() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

func (a *app) runJob(ctx context.Context, req host.RunRequest) error {
	outliveReaders()
	// A reader that has stalled must not outlast a signal or the timeout.
	interrupted, stop := host.Interruptible(ctx)
	defer stop()
	over, cancel := req.WithTimeout(interrupted)
	defer cancel()
	a.StopWaitingAt(over.Done())
	req.Stdin, req.Stdout, req.Stderr = os.Stdin, a.Stdout, a.Stderr
	if a.JSON {
		req.Stdout = a.Stderr
	}
	result, err := a.host.Run(ctx, req)
	return a.reportRun(result, err, streamOf(req.Agent))
}
