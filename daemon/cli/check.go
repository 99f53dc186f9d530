package cli

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

type checkFlags struct {
	trust      verifier.Flags
	terms      mergegate.Terms
	span, base string
	pull       string
	reportOnly bool
}

func checkCommand(a *app) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [REV | --pr BASE..HEAD | --range A..B]",
		Short: "Judge a pull request or a commit by its verified records",
		Long: `With --pr, find the jobs behind each commit of a pull request, demand that their work
passed the guard, and say what cures each problem. A host in the base's gate.fleets seals
the verdict. --json prints {ok, commits: [{commit, origin, jobs, problems}], problems}, and
a problem is {code, detail, cure}.

Without --pr, demand a pass on the exact tree of REV (default HEAD).

The guard, org, keys and fleets default to the base's project file. It reads with
KIWI_TOKEN. Exit codes: 0 passed, 1 blocked, 2 no verdict.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			check := a.checkCommits
			if f.pull != "" {
				check = a.checkPull
			}
			if err := f.validate(cmd, args); err != nil {
				return a.noVerdict(err)
			}
			ok, err := check(&f, cmd, args)
			switch {
			case err != nil || ok:
				return err
			case f.reportOnly:
				a.Notef("the exit code would be 1 without --report-only")
				return nil
			}
			return errFailed
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.pull, "pr", "", "judge the pull request `BASE..HEAD`, with the settings of BASE")
	flags.StringVar(&f.terms.PRURL, "pr-url", "", "the pull request's `URL` (default: from GitHub's event)")
	flags.BoolVar(&f.reportOnly, "report-only", false, "exit 0 whatever the verdict is")
	flags.StringVar(&f.span, "range", "", "judge each first-parent commit of `A..B`")
	flags.StringVar(&f.base, "base", "", "the reviewed branch, a `REF` (default: a range's start, else origin/HEAD)")
	flags.BoolVar(&f.terms.AllowSuiteChange, "allow-suite-change", false, "accept work that the reviewed tests are not known to pass")
	flags.StringSliceVar(&f.terms.Accept, "accept", nil, "accept this `JOB`'s refused work or changed policy files; repeat for several")
	flags.StringVar(&f.trust.Keys, "keys", "", "the control plane's key set, a `FILE`")
	flags.StringVar(&f.trust.Org, "org", "", "the org's `ID`")
	flags.StringVar(&f.trust.Hosts, "hosts", "", "accept only the hosts in this `FILE`, from \"org hosts list --keys\"")
	flags.StringVar(&f.terms.Guard, "guard", "", "the `CMD` that must have passed, exactly as run was given it")
	flags.StringVar(&f.terms.Repo, "repo", "", "the repository, as `HOST/OWNER/NAME` (default: GITHUB_REPOSITORY, else the remote)")
	flags.StringVar(&f.terms.Dir, "dir", ".", "the `FOLDER` of the repository in which the guard must have run")
	flags.BoolVar(&f.terms.AllowAttest, "allow-attest", false, "accept jobs that another harness reported")
	flags.BoolVar(&f.terms.AllowNoSandbox, "allow-no-sandbox", false, "accept jobs that ran outside Countersign's sandbox")
	flags.BoolVar(&f.terms.AllowWorkTree, "allow-work-tree", false, "accept a guard that ran in the work tree, not on a clean checkout")
	flags.StringSliceVar(&f.terms.AllowIntegrity, "allow-integrity", nil, "also accept this `STATE` of the host's gate: unconfigured or warn")
	flags.StringSliceVar(&f.terms.Fleets, "fleet", nil, "count only the passes of this fleet `ID`; repeat for several (default: gate.fleets)")
	flags.StringSliceVar(&f.terms.Modes, "mode", nil, "require this `MODE`: byoc or managed")
	flags.StringSliceVar(&f.terms.PolicyHashes, "policy-hash", nil, "require this policy `HASH`; repeat to accept several")
	return cmd
}

// noVerdict puts the error of a check in the step's summary.
func (a *app) noVerdict(err error) error {
	_, hint := explain(err)
	a.Summarise("No verdict", strings.TrimSpace(err.Error()+"\n"+hint))
	return err
}

// checkCommits judges a commit or a range, and prints the verdict.
func (a *app) checkCommits(f *checkFlags, cmd *cobra.Command, args []string) (ok bool, err error) {
	target, err := mergegate.Locate(cmd.Context(), git.History{}, a.host.Home, cmp.Or(f.span, append(args, "HEAD")[0]), f.base)
	if err != nil {
		return false, a.noVerdict(err)
	}
	gate, unchecked, err := a.setUpGate(f, cmd, target)
	if err != nil {
		return false, a.noVerdict(err)
	}
	report, err := gate.Check(cmd.Context(), target, env)
	if err != nil {
		return false, a.noVerdict(err)
	}
	report.Unchecked = append(report.Unchecked, unchecked...)
	f.nameFlags(report)
	text := &checkReport{report}
	a.Summarise(text.headline(), text.String())
	return report.OK, a.Report(report, text.String())
}

// nameFlags adds to each unmet condition the flag that would relax it.
func (f *checkFlags) nameFlags(report *mergegate.Report) {
	flags := map[string]string{"dir": "--dir", "sandbox": "--allow-no-sandbox", "integrity": "--allow-integrity"}
	flags["suite"] = "--allow-suite-change"
	flags["reusable-invite"] = "--fleet, or gate.fleets in the base's project file"
	if !f.terms.AllowWorkTree {
		flags["checkout"] = "--allow-work-tree"
	}
	if !f.terms.AllowAttest {
		flags["observed-by"] = "--allow-attest"
	}
	for _, verdict := range report.Commits {
		for _, job := range verdict.Nearest {
			for i, unmet := range job.Unmet {
				if unmet.Condition == "refused" || unmet.Condition == "policy" {
					job.Unmet[i].Detail += "; take that out, or review it and give --accept " + job.ID
				} else if flag, ok := flags[unmet.Condition]; ok {
					job.Unmet[i].Detail += " (see " + flag + ")"
				}
			}
		}
	}
}

func (f *checkFlags) validate(cmd *cobra.Command, args []string) error {
	// An unset shell variable must not switch a condition off, or pick another commit.
	names := []string{"pr", "pr-url", "range", "base", "accept", "repo", "dir", "allow-integrity", "fleet", "mode", "policy-hash"}
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return console.Usagef(cmd, "--%s is empty", name)
		}
	}
	for _, name := range []string{"keys", "org", "guard"} {
		if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return console.Usagef(cmd, "--%s is empty", name)
		}
	}
	anyBut := func(values []string, allowed ...string) bool {
		return slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(allowed, v) })
	}
	digest := regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	isSpan := func(span string) bool {
		from, to, _ := strings.Cut(span, "..")
		return from != "" && to != "" && to[0] != '.'
	}
	switch {
	case f.pull != "" && (len(args) > 0 || f.span != "" || f.base != ""):
		return console.Usagef(cmd, "--pr names its own base and head, so it takes no REV, --range or --base")
	case f.pull != "" && !isSpan(f.pull):
		return console.Usagef(cmd, "--pr must be BASE..HEAD, with both ends and two dots, such as origin/main..HEAD")
	case f.terms.PRURL != "" && f.pull == "":
		return console.Usagef(cmd, "--pr-url goes with --pr")
	case f.terms.PRURL != "" && mergegate.PullURL(f.terms.PRURL) == "":
		return console.Usagef(cmd, "--pr-url must be a pull request's whole URL, such as https://github.com/acme/shop/pull/7")
	case len(args) > 1 || len(args) == 1 && f.span != "":
		return console.Usagef(cmd, "give one REV, or --range")
	case len(args) == 1 && args[0] == "":
		return console.Usagef(cmd, "REV is empty")
	case len(args) == 1 && strings.Contains(args[0], ".."):
		return console.Usagef(cmd, "REV is one commit; for several, use --range or --pr")
	case f.span != "" && !isSpan(f.span):
		return console.Usagef(cmd, "--range must be A..B, with both ends and two dots")
	case strings.Contains(f.trust.Keys, "://"):
		return console.Usagef(cmd, "--keys must be a file: keys fetched at each check pin nothing. "+
			"Save the key set once, where a pull request can't edit it")
	case !filepath.IsLocal(f.terms.Dir):
		return console.Usagef(cmd, "--dir must be a folder within the repository, counted from its root")
	case anyBut(f.terms.AllowIntegrity, record.IntegrityUnconfigured, record.IntegrityWarn):
		return console.Usagef(cmd, "--allow-integrity takes unconfigured or warn; a job whose gate failed takes --accept JOB")
	case anyBut(f.terms.Modes, record.ModeBYOC, record.ModeManaged):
		return console.Usagef(cmd, "--mode must be byoc or managed")
	case slices.ContainsFunc(f.terms.Accept, func(id string) bool { return !record.ValidID(id) }):
		return console.Usagef(cmd, "--accept must be a job's id, which is %s", record.IDRule)
	case slices.ContainsFunc(f.terms.Fleets, func(id string) bool { return !record.ValidID(id) }):
		return console.Usagef(cmd, "--fleet must be %s", record.IDRule)
	case slices.ContainsFunc(f.terms.PolicyHashes, func(hash string) bool { return !digest.MatchString(hash) }):
		return console.Usagef(cmd, "--policy-hash must be sha256: and 64 hex digits, as `countersign show` prints it")
	}
	return nil
}
