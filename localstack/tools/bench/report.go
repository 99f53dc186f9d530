package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// writeChanges seals pull requests of five records each: a job, a review, a verdict, a merge and its push.
func writeChanges(w io.Writer, n int) error {
	text, repo := record.Known[string], record.Known("git.example/acme/shop")
	commit := func(what string, pull int) record.Text {
		return text(fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, what, pull))))
	}
	return sealAll(w, n, func(i int) canon.Object {
		number, at := i/5, text(record.Timestamp(time.Unix(1798880400+int64(i), 0)))
		job, head := recordtest.Job("acme", fmt.Sprint("job", number)), commit("head", number)
		pull := record.PullRequest{
			Number: record.Known(int64(number)), URL: text(fmt.Sprint("https://git.example/acme/shop/pull/", number)),
			Author: text("gh:author"), Head: head,
		}
		f := record.Forge{Repo: repo, RepoID: record.Known[int64](1), At: at}
		switch i % 5 {
		case 0:
			return recordtest.Attest(job).Doc
		case 1:
			f.Event, f.PullRequest = record.EventReview, record.Known(pull)
			f.Review = record.Known(record.ForgeReview{
				State: record.ReviewApproved, By: text("gh:reviewer"), Person: record.Known(true), Association: text("MEMBER"), Commit: head, At: at,
			})
		case 2:
			v := record.Verdict{Header: record.Header{RecordID: fmt.Sprint("vdt_dmn_ci_", number), OrgID: "acme"}, Repo: repo, PRURL: pull.URL}
			v.Execution.Identity = record.Identity{FleetID: text("ci"), DaemonID: text("dmn_ci")}
			v.Base, v.Head, v.OK = commit("main", number-1), head, record.Known(true)
			v.Gate.Fleets, v.Jobs = record.Known([]string{"ci"}), record.Known([]string{job.JobID})
			return must(canon.Parse(must(record.AttestVerdict(v, recordtest.Key("host")))))
		case 3:
			f.Event, f.PullRequest = record.EventMerge, record.Known(pull)
			f.Merge = record.Known(record.ForgeMerge{By: text("gh:author"), Commit: commit("main", number)})
		default:
			f.Event, f.Push = record.EventPush, record.Known(record.Push{Before: commit("main", number-1), After: commit("main", number)})
		}
		f.Header = record.Header{Ver: record.VerForge, RecordID: fmt.Sprintf("frg_git.example_1_%s_%d", f.Event, number), OrgID: "acme"}
		return must(record.Draft(f))
	})
}

func reportAMillion(b *bench) {
	const n = 1_000_000
	b.writeKeys()
	f := must(os.Create(b.path("changes.jsonl")))
	check(writeChanges(f, n))
	check(f.Close())
	args := []string{"report", "--since", "2027-01-01", "--format", "csv", "--from", "changes.jsonl", "--keys", "keys.json"}
	verify := b.timing("countersign", "verify", "changes.jsonl", "--keys", "keys.json")()
	start := time.Now()
	b.peakMemory("`report`, 1,000,000 records, peak memory", 256, nil, args...)
	atMost("`report`, 1,000,000 records of 200,000 pull requests", time.Since(start), "`verify`", verify, 1.5)
}
