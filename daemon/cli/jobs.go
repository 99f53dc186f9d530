package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
)

const maxListedJobs = 1000

func jobsCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	var limit int
	cmd := &cobra.Command{
		Use:   "jobs [WORD]...",
		Short: "List recent jobs, newest first, verifying each",
		Long: `List recent jobs, newest first, verifying each as show does. WORDs match a task, job id,
commit, repository or pull request's URL. --json prints one object a job. It exits 1 if a job
fails its check or is in doubt, or if the search index is still being built.

OUTCOME is "TESTS CHANGED" when the guard passed, but not with the reviewed tests.
A turn shows its number there, and "(hook)" if it had no sandbox.
MERGE is "merged" when the job's commit was the merged pull request's last.
Otherwise it is other-head, head-unknown, none or unknown.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, words []string) error {
			if limit < 1 || limit > maxListedJobs {
				return console.Usagef(cmd, "-n must be from 1 to %d; `countersign export` prints every record", maxListedJobs)
			}
			filters, err := jobFilters(cmd, words)
			if err != nil {
				return err
			}
			reader, trust, err := a.openReader(cmd, &flags)
			if err != nil {
				return err
			}
			found, err := reader.List(cmd.Context(), filters, limit)
			doubt := evidence.InDoubt(found)
			if doubt != nil {
				a.Notef("%v", doubt)
			}
			switch {
			case len(found) > 0:
				a.Notef("checked with keys %s", reader.KeySource)
			case err == nil && len(filters) == 1 && filters["repo"] != "":
				a.Notef("no jobs of that repository; one is named host/owner/name")
			case err == nil && filters["q"] != "":
				a.Notef("no job matches; words are sought in the start of a long task, " +
					"and `countersign show COMMIT` also finds work that was committed after its job")
			case err == nil && len(filters) > 0:
				a.Notef("no job matches")
			case err == nil:
				a.Notef("no jobs yet")
			}
			return orDoubt(errors.Join(trust.Attach(err), a.listJobs(found), evidence.Unchecked(found)), doubt)
		},
	}
	flags.Register(cmd)
	cmd.Flags().Bool("failed", false, "list only the jobs that failed in any way")
	cmd.Flags().String("outcome", "", "list only the jobs with this `OUTCOME`: "+strings.Join(record.JobOutcomes, ", "))
	cmd.Flags().String("since", "", "list only the jobs sealed from this `DATE`, time or age (30d) on")
	cmd.Flags().String("until", "", "list only the jobs sealed up to this `DATE`, time or age")
	cmd.Flags().String("host", "", "list only the jobs of the host with this `ID`")
	cmd.Flags().String("owner", "", "list only the jobs of this `OWNER`'s hosts")
	cmd.Flags().String("repo", "", "list only the jobs of this `REPOSITORY`, in any spelling")
	cmd.Flags().String("model", "", "list only the jobs that used this `MODEL`")
	cmd.Flags().String("session", "", "list only the turns and tests of the session with this `ID`")
	cmd.Flags().IntVarP(&limit, "number", "n", 20, "list at most `N` jobs")
	return cmd
}

// jobFilters returns the [search.Filters] that were given.
func jobFilters(cmd *cobra.Command, words []string) (map[string]string, error) {
	filters := map[string]string{}
	if len(words) > 0 {
		filters["q"] = strings.Join(words, " ")
	}
	for _, name := range search.Filters {
		if flag := cmd.Flag(name); flag != nil && flag.Changed {
			filters[name] = flag.Value.String()
		}
	}
	// An unset variable in a script must not select every job.
	for _, name := range search.Filters {
		if value, given := filters[name]; given && strings.TrimSpace(value) == "" {
			return nil, console.Usagef(cmd, "a filter or a word is empty; give it a value, or leave it out")
		}
	}
	if repo := filters["repo"]; repo != "" && repo != record.Unknown && !strings.ContainsAny(strings.Trim(repo, "/"), "/:") {
		return nil, console.Usagef(cmd, "--repo must be host/owner/name, such as github.com/acme/shop, or owner/name or a remote")
	}
	if failed, _ := cmd.Flags().GetBool("failed"); failed {
		if filters["outcome"] != "" {
			return nil, console.Usagef(cmd, "give --failed or --outcome, not both")
		}
		filters["outcome"] = record.JobFailed
	}
	if _, err := search.Parse(filters, time.Now()); err != nil {
		return nil, console.Usagef(cmd, "%v", err)
	}
	return filters, nil
}

type listedJob struct {
	JobID        string      `json:"job_id"`
	Seq          int64       `json:"seq"`
	SealedAt     string      `json:"sealed_at"`
	RecordHash   string      `json:"record_hash"`
	Repo         record.Text `json:"repo"`
	HeadCommit   record.Text `json:"head_commit"`
	PRURL        record.Text `json:"pr_url"`
	Task         record.Text `json:"task"`
	FinalOutcome record.Text `json:"final_outcome"`
	ObservedBy   record.Text `json:"observed_by"`
	Integrity    record.Text `json:"integrity"`
	Merge        string      `json:"merge"`
	Signed       bool        `json:"signed"`
	Included     bool        `json:"inclusion_checked"`
	Suite        record.Text `json:"suite"`
	UntestedWork []string    `json:"untested_work,omitempty"`
	// Session is set for a turn, and for a test inside a session.
	Session record.Fact[record.Session] `json:"session,omitzero"`
	// InDoubt is set when a revocation has put the record in doubt.
	InDoubt bool `json:"in_doubt,omitzero"`
	// Failure is the cause, if the job failed in any way.
	Failure string `json:"failure,omitzero"`

	title  string
	isTurn bool
}

func (a *app) listJobs(found []*evidence.Job) error {
	jobs := make([]listedJob, len(found))
	for i, s := range found {
		r := s.Record
		jobs[i] = listedJob{
			r.JobID, r.Seq, r.SealedAt, s.Hash, r.Subject.Repo, r.Subject.HeadCommit, r.Delivery.PRURL, r.Intent.Task,
			r.Verification.FinalOutcome, r.Execution.ObservedBy, r.Execution.Host.Integrity,
			string(s.History.State()), r.RecordSignature != nil, s.Checkpoint != nil,
			r.Verification.Suite, r.Subject.UntestedWork.Or(nil), r.Execution.Session, s.Doubt != nil,
			r.Result().Cause, s.Title(), r.IsTurn(),
		}
	}
	if !a.JSON && len(jobs) > 0 {
		t := newTable("JOB SEALED OUTCOME MERGE REPO TASK")
		for _, job := range jobs {
			t.add(job.row()...)
		}
		return a.Report(jobs, t.String())
	}
	for _, job := range jobs {
		if err := a.Report(job, ""); err != nil {
			return err
		}
	}
	return nil
}

// cause words a failure that the rest of the row doesn't show, or returns "".
func (j listedJob) cause() string {
	guardShown := !j.isTurn && !slices.Contains([]string{record.OutcomePass, record.OutcomeNotRun, record.Unknown}, j.FinalOutcome.String())
	switch j.Failure {
	case record.CauseAgent:
		return "agent FAILED"
	case record.CauseCritic:
		return "critic REJECTED"
	case record.CauseCriticError:
		return "critic FAILED"
	case record.CauseDelivery:
		return "delivery FAILED"
	}
	switch {
	case j.Failure == "", j.Failure == record.CauseIntegrity, j.Failure == record.CauseIntegrityWarn, guardShown:
		return ""
	case j.Failure == record.CauseTimeout:
		return "TIMED OUT"
	case j.Failure == record.CauseInterrupted:
		return "INTERRUPTED"
	case j.Failure == record.CauseUnfinished:
		return "UNFINISHED"
	}
	return "FAILED"
}

// row qualifies the outcome with whatever would keep a reader from trusting it.
func (j listedJob) row() []string {
	outcome := brief(j.FinalOutcome.String(), 20)
	if record.Is(j.FinalOutcome, record.OutcomePass) && record.Is(j.Suite, record.SuiteChanged) {
		outcome = "TESTS CHANGED"
	}
	if j.isTurn {
		outcome = "turn " + j.Session.Or(record.Session{}).Turn.String()
	}
	if cause := j.cause(); cause != "" {
		outcome += " (" + cause + ")"
	}
	if len(j.UntestedWork) > 0 {
		outcome += " (work left untested)"
	}
	if record.Is(j.ObservedBy, record.ObservedByHook) {
		outcome += " (hook)"
	} else if !record.Is(j.ObservedBy, record.ObservedByRun) {
		outcome += " (reported)"
	}
	if record.Is(j.Integrity, record.IntegrityFailed) || record.Is(j.Integrity, record.IntegrityWarn) {
		outcome += " (gate FAILED)"
	}
	if !j.Signed {
		outcome += " (UNSIGNED)"
	}
	if j.InDoubt {
		outcome = "IN DOUBT: " + outcome
	}
	return []string{j.JobID, brief(j.SealedAt, 30), outcome, j.Merge, brief(j.Repo.String(), 80), brief(j.title, 60)}
}

// brief returns the start of text on one line.
func brief(text string, limit int) string {
	return record.Shorten(strings.Join(strings.Fields(text), " "), limit+len(record.Ellipsis))
}
