package attest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func TestAVerdictOfAnySizeKeepsItsJobsAndEachKindOfProblem(t *testing.T) {
	s := Signer{OrgID: "acme", Identity: recordtest.Job("acme", "j").Execution.Identity, Key: recordtest.Key("host")}
	random, id := rand.New(rand.NewPCG(1, 2)), record.Known(strings.Repeat("a", 40))
	secret := "ghp_" + strings.Repeat("aB3", 12)
	for _, size := range []int{0, 1, 150, 1200, 3000} {
		var commits []record.JudgedCommit
		var problems []record.Problem
		var jobs []string
		for i := range size {
			jobs = append(jobs, fmt.Sprintf("job-20270102-150405-%010d", i))
			behind := record.Known(jobs[max(0, i-random.IntN(20)):])
			commits = append(commits, record.JudgedCommit{Commit: fmt.Sprintf("%040x", i+1), Origin: record.OriginAgent, Jobs: behind})
			detail := secret + " \xff" + strings.Repeat("x ", random.IntN(1000))
			problems = append(problems, record.Problem{Code: record.ProblemFailure, Detail: record.Known(detail)})
		}
		problems = append(problems, record.Problem{Code: record.ProblemSuiteChanged, CuredBy: record.Known("gh:bob")})
		signed, err := s.SignVerdict(record.Verdict{
			Base: id, Head: id, OK: record.Known(false),
			Commits: record.Known(commits), Problems: record.Known(problems), Jobs: record.Known(jobs),
		})
		if err != nil {
			t.Fatalf("%d commits: %v", size, err)
		}
		var got record.Verdict
		if err := json.Unmarshal(signed.Bytes, &got); err != nil {
			t.Fatal(err)
		}
		cured := slices.ContainsFunc(got.Problems.Or(nil), func(p record.Problem) bool { return p.Code == record.ProblemSuiteChanged })
		count := got.CommitsCount.Or(int64(len(got.Commits.Or(nil))))
		if !cured || count != int64(size) || !slices.Equal(got.Jobs.Or(nil), jobs) || strings.Contains(string(signed.Bytes), secret) {
			t.Errorf("%d commits: the verdict counts %d, and has %d jobs; its last problem is kept: %v", size, count, len(got.Jobs.Or(nil)), cured)
		}
	}

	tooMany := record.Known(slices.Repeat([]string{strings.Repeat("j", 100)}, 3000))
	_, err := s.SignVerdict(record.Verdict{Base: id, Head: id, OK: record.Known(true), Jobs: tooMany})
	if err == nil || !strings.Contains(err.Error(), "split the pull request") {
		t.Errorf("a verdict with too many jobs gave %v", err)
	}
}
