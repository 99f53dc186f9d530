package sample

import (
	"fmt"
	"slices"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
)

type repo struct {
	name      string
	id, pulls int
	tip       record.Text
}

// newRepos returns the busiest first.
func newRepos() (repos []repo) {
	for i, name := range []string{"shop", "payments-settlement-reconciliation-service", "web", "infrastructure-terraform-modules", "docs"} {
		repos = append(repos, repo{name: "github.com/acme/" + name, id: 100 + i, tip: text(fmt.Sprintf("%040d", i+1))})
	}
	return repos
}

// A link is a merge link that lacks the hash of that draft.
type link struct {
	record.Merge
	draft int
	repo  string
}

// pullRequest reviews, judges and merges those jobs' work, or with none a person's. Now and then a step is left out.
func (o *org) pullRequest(in *repo, jobs ...job) {
	in.pulls++
	author := o.IntN(len(people))
	pull := record.PullRequest{
		Number: count(in.pulls), URL: text(fmt.Sprintf("https://%s/pull/%d", in.name, in.pulls)), Head: o.commit(),
		BaseRef: text("main"), ToDefault: record.Known(true), HeadRepo: text(in.name),
	}
	for _, j := range jobs {
		pull.Head = j.Subject.HeadCommit
		if i := slices.Index(people, j.Execution.Owner.String()); i >= 0 {
			author = i
		}
	}
	pull.Author = text(people[author])
	if len(jobs) == 1 {
		jobs[0].Delivery = record.Delivery{PRURL: pull.URL, OpenedAt: o.tick()}
	}
	reviews := []record.ForgeReview{}
	if o.percent(92) {
		reviews = append(reviews, o.review(in, pull, people[(author+1)%len(people)]))
	}
	if o.percent(96) {
		o.verdict(in, pull, jobs, reviews)
	}
	if o.percent(93) {
		o.merge(in, pull, jobs, reviews)
	}
}

func (o *org) review(in *repo, pull record.PullRequest, by string) record.ForgeReview {
	review := record.ForgeReview{
		ID: count(o.id()), State: record.ReviewApproved, By: text(by), Person: record.Known(true),
		Association: text("MEMBER"), Commit: pull.Head, At: o.tick(),
	}
	f := record.Forge{Event: record.EventReview, At: review.At, PullRequest: record.Known(pull), Review: record.Known(review)}
	o.forge(in, f, fmt.Sprintf("%d_%v_%s", in.pulls, review.ID, review.State))
	return review
}

func (o *org) verdict(in *repo, pull record.PullRequest, jobs []job, reviews []record.ForgeReview) {
	approvers, work, tests := []string{}, []string{}, []string{}
	for _, review := range reviews {
		approvers = append(approvers, review.By.String())
	}
	commits, problems := []record.JudgedCommit{}, []record.Problem{}
	for _, j := range jobs {
		if len(j.Execution.Workers.Or(nil)) > 0 {
			work = append(work, j.JobID)
			commits = append(commits, record.JudgedCommit{
				Commit: j.Subject.HeadCommit.String(), Origin: pick(o, origins), Jobs: record.Known([]string{j.JobID}),
			})
		}
		if record.Is(j.Verification.FinalOutcome, record.OutcomePass) {
			tests = append(tests, j.JobID)
		}
		if record.Is(j.Verification.Suite, record.SuiteChanged) {
			problem := record.Problem{Code: record.ProblemSuiteChanged, Job: text(j.JobID), Detail: text("the reviewed tests did not pass")}
			if len(approvers) > 0 {
				problem.CuredBy = text(approvers[0])
			}
			problems = append(problems, problem)
		}
	}
	if len(jobs) == 0 {
		commits = append(commits, record.JudgedCommit{Commit: pull.Head.String(), Origin: record.OriginUnrecorded, Jobs: record.Known(work)})
	} else if len(tests) == 0 {
		problems = append(problems, record.Problem{Code: record.ProblemUntested, Commit: pull.Head, Detail: text("no pass covers it")})
	}
	v := record.Verdict{
		Header: record.Header{RecordID: fmt.Sprintf("vdt_%s_%d", o.gate.ID, o.id()), OrgID: o.Org},
		At:     o.tick(), Repo: text(in.name), PRURL: pull.URL, Base: in.tip, Head: pull.Head, HeadTree: o.commit(), Patch: o.digest(),
		Gate: record.GateTerms{
			Project: o.digest(), Test: text(record.TestAgent), Fleets: record.Known([]string{gateFleet}), Flags: record.Known([]string{}),
		},
		OK:      record.Known(!slices.ContainsFunc(problems, func(p record.Problem) bool { return !p.CuredBy.IsKnown() })),
		Commits: record.Known(commits), Jobs: record.Known(work), Tests: record.Known(tests),
		Problems: record.Known(problems), Approvers: record.Known(approvers),
	}
	v.Execution.Identity = o.gate.identity()
	o.add(func() (ledger.Entry, error) { return attested(record.AttestVerdict(v, o.gate.key)) })
}

var origins = []string{record.OriginAgent, record.OriginAgent, record.OriginAgent, record.OriginMixed}

func (o *org) merge(in *repo, pull record.PullRequest, jobs []job, reviews []record.ForgeReview) {
	at, merge := o.tick(), record.ForgeMerge{By: pull.Author, Commit: o.commit(), Reviews: record.Known(reviews)}
	f := record.Forge{Event: record.EventMerge, At: at, PullRequest: record.Known(pull), Merge: record.Known(merge)}
	o.forge(in, f, pull.Number.String())
	o.push(in, merge.Commit, at, false)
	approvals := []record.Review{}
	for _, review := range reviews {
		approvals = append(approvals, record.Review{By: review.By, Commit: review.Commit, At: review.At})
	}
	for _, j := range jobs {
		if j.Subject.HeadCommit != pull.Head {
			continue
		}
		o.links = append(o.links, link{draft: j.draft, repo: in.name, Merge: record.Merge{
			Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID(j.JobID, int64(in.id), int64(in.pulls)), OrgID: o.Org},
			JobID:  j.JobID, OriginalRecordID: record.ExecutionID(j.JobID), PRURL: pull.URL, RepoID: count(in.id), BaseRef: pull.BaseRef,
			ApprovedBy: merge.By, MergedAt: at, MergeCommit: merge.Commit, MergedHead: pull.Head,
			HeadMatches: record.Known(true), Reviews: record.Known(approvals),
		}})
	}
}

func (o *org) push(in *repo, after, at record.Text, forced bool) {
	push := record.Push{Ref: text("refs/heads/main"), Before: in.tip, After: after, Forced: record.Known(forced), By: text(pick(o, people))}
	in.tip = after
	o.forge(in, record.Forge{Event: record.EventPush, At: at, Push: record.Known(push)}, o.hex(32))
}

func (o *org) forge(in *repo, f record.Forge, name string) {
	f.Header = record.Header{Ver: record.VerForge, RecordID: fmt.Sprintf("frg_github.com_%d_%s_%s", in.id, f.Event, name), OrgID: o.Org}
	f.Repo, f.RepoID = text(in.name), count(in.id)
	o.add(func() (ledger.Entry, error) { return ledger.Forge(f) })
}
