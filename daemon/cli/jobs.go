package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
)

const maxListedJobs = 1000

func jobsCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	var repo string
	var limit int
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List recent jobs, newest first, verifying each",
		Long: `List recent jobs, newest first, verifying each as show does. It reads with
KIWI_TOKEN, or else with this host's token, which lists only the host's own jobs.

OUTCOME is "TESTS CHANGED" when the guard passed, but not with the reviewed tests. A turn
of a session runs no guard, so it has its number there, and "(hook)" if it had no sandbox.
It starts with "IN DOUBT", and the exit code is 1, if a revocation puts the record in doubt.
MERGE is "merged" only when the job's own commit was the merged pull request's
last. Otherwise it is other-head, head-unknown, none or unknown.`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 || limit > maxListedJobs {
				return console.Usagef(cmd, "-n must be from 1 to %d; `countersign export` prints every record", maxListedJobs)
			}
			if cmd.Flag("repo").Changed && (strings.Count(strings.Trim(repo, "/"), "/") < 1 || evidence.IsURL(repo) || strings.Contains(repo, "@")) {
				return console.Usagef(cmd, "--repo must be host/owner/name, such as github.com/acme/shop")
			}
			reader, trust, err := a.openReader(cmd, &flags)
			if err != nil {
				return err
			}
			found, err := reader.Search(cmd.Context(), client.Filter{Repo: strings.TrimRight(repo, "/")}, limit)
			doubt := evidence.InDoubt(found)
			if doubt != nil {
				a.Notef("%v", doubt)
			}
			switch {
			case len(found) > 0:
				a.Notef("checked with keys %s", reader.KeySource)
			case err == nil && repo != "":
				a.Notef("no jobs of %s; a repository is named host/owner/name", repo)
			case err == nil:
				a.Notef("no jobs yet")
			}
			return orDoubt(errors.Join(trust.Attach(err), a.listJobs(found), evidence.Unchecked(found)), doubt)
		},
	}
	flags.Register(cmd)
	cmd.Flags().StringVar(&repo, "repo", "", "list only the jobs of this `host/owner/name`")
	cmd.Flags().IntVarP(&limit, "number", "n", 20, "list at most `N` jobs")
	return cmd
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
			r.Verification.Suite, r.Subject.UntestedWork.Or(nil), r.Execution.Session, s.Doubt != nil, s.Title(), r.IsTurn(),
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

// row qualifies the outcome with whatever would keep a reader from trusting it.
func (j listedJob) row() []string {
	outcome := brief(j.FinalOutcome.String(), 20)
	if record.Is(j.FinalOutcome, record.OutcomePass) && record.Is(j.Suite, record.SuiteChanged) {
		outcome = "TESTS CHANGED"
	}
	if j.isTurn {
		outcome = "turn " + j.Session.Or(record.Session{}).Turn.String()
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
