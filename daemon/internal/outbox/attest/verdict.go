package attest

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// VerdictIDs is how the record_id of every verdict starts.
const VerdictIDs = "vdt_"

// maxVerdictItems is the format's limit on a verdict's problems, approvers and fleets.
const maxVerdictItems = 100

// SignVerdict is [Signer.Sign] for a verdict, to which it gives a new id. Commits and then problems
// are left out until it fits. Its jobs and tests never are, so too many of those are an error.
func (s Signer) SignVerdict(v record.Verdict) (Signed, error) {
	id := VerdictIDs + s.Identity.DaemonID.String() + "_" + strings.ToLower(rand.Text())
	v.Header = record.Header{Ver: record.VerVerdict, RecordID: id, OrgID: s.OrgID}
	v.Execution.Identity, v.Execution.Owner = s.Identity, record.Known(s.Owner)
	v.EditStrings(cleanString)
	if err := CheckRepo(s.Repos, v.Repo.Or("")); err != nil {
		return Signed{}, err
	}
	if !fitVerdict(&v) {
		return Signed{}, fmt.Errorf("its %d jobs are more than a record holds; split the pull request", len(v.Jobs.Or(nil)))
	}
	signed, err := record.AttestVerdict(v, s.Key)
	if err != nil {
		return Signed{}, err
	}
	a, err := record.ParseAttestation(signed)
	if err != nil {
		return Signed{}, err
	}
	return Signed{Bytes: signed, Record: a.Record}, nil
}

// fitVerdict keeps the newest commits, and a problem of each kind, so that what a reader concludes from the codes stays true.
func fitVerdict(v *record.Verdict) bool {
	cutList(&v.Approvers, maxVerdictItems)
	commits := v.Commits.Or(nil)
	problems, kinds := oneOfEachFirst(v.Problems.Or(nil))
	nCommits, nProblems := min(len(commits), record.MaxFilesTouched), min(len(problems), maxVerdictItems)
	for {
		v.Commits, v.Problems = record.Known(commits[len(commits)-nCommits:]), record.Known(problems[:nProblems])
		if nCommits < len(commits) {
			v.CommitsCount = record.Known(int64(len(commits)))
		}
		text, err := json.Marshal(v)
		switch {
		case err != nil || len(text) <= budget: // signing reports the error
			return true
		case nCommits > 0:
			nCommits /= 2
		case nProblems > kinds:
			nProblems = max(nProblems/2, kinds)
		default:
			return false
		}
	}
}

// oneOfEachFirst moves the first problem of each kind to the front, and counts those.
func oneOfEachFirst(problems []record.Problem) (sorted []record.Problem, kinds int) {
	type kind struct {
		code  string
		cured bool
	}
	var first, rest []record.Problem
	seen := map[kind]bool{}
	for _, p := range problems {
		k := kind{p.Code, p.CuredBy.IsKnown()}
		if seen[k] {
			rest = append(rest, p)
		} else {
			first = append(first, p)
		}
		seen[k] = true
	}
	return slices.Concat(first, rest), len(first)
}
