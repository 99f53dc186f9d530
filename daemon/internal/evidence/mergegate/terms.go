// Package mergegate decides whether commits are covered by records of jobs.
//
// Every pass rests on a bundle that verified under the caller's keys and org, and on the local git objects.
// The control plane's listings say where to look, and what speaks against a commit. Nothing proves that a listing is whole.
package mergegate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// Terms are what a job's record must say. Beyond Repo, Guard and Dir, the zero
// value of each is the default.
type Terms struct {
	Repo  string // host/owner/name; [Gate.Check] completes it, or finds it if it is empty
	Guard string
	Dir   string // the guard's folder; "." is the repository's root

	// Test is the project's gate.test, and PRURL the pull request's address if that is known. Only [Gate.CheckPull] reads them.
	Test, PRURL string
	// Branch is the one that the pull request goes into.
	Branch string

	// Suite are the project's patterns, beyond the built-in ones.
	Suite []string
	// Accept lists the jobs whose refused work, or whose changes to policy files, the user lets through.
	Accept []string

	AllowSuiteChange bool
	AllowAttest      bool
	AllowNoSandbox   bool
	AllowWorkTree    bool
	// AllowIntegrity lists the states of the host's gate that count besides ok.
	AllowIntegrity []string

	// Unless a list is empty, the record must have one of its values.
	Fleets, Modes, PolicyHashes []string

	repoAlias string // what this clone's settings call Repo
	// otherNames are the repository's earlier names and its forks', which only a pull request's jobs may have.
	otherNames []string
}

// An Unmet is a condition that a record fails. Detail may hold other people's text.
type Unmet struct {
	Condition string `json:"condition"`
	Detail    string `json:"detail"`
}

var untestedTurn = Unmet{"guard", "it is a turn of a session, in which no guard runs; `countersign test` tests the tree"}

func unmetf(condition, format string, args ...any) Unmet {
	return Unmet{condition, fmt.Sprintf(format, args...)}
}

// unmet returns the conditions that r fails as a record of tree. The delivery
// is not judged: it doesn't change what the guard showed.
func (t Terms) unmet(r *record.Record, tree string) []Unmet {
	var list []Unmet
	need := func(condition string, got record.Text, accepted ...string) {
		if value, known := got.Get(); known && slices.Contains(accepted, value) {
			return
		}
		wanted := make([]string, len(accepted))
		for i, value := range accepted {
			wanted[i] = quote(record.Known(value))
		}
		list = append(list, unmetf(condition, "%s, not %s", quote(got), strings.Join(wanted, " or ")))
	}
	run, guard := &r.Execution, &r.Verification

	need("tree", r.Subject.HeadTree, tree)
	if !t.isOwn(r) {
		need("repo", r.Subject.Repo, t.Repo)
	}
	if r.IsTurn() {
		return append(list, untestedTurn)
	}
	// Many commands share one redacted or shortened text, so it equals none of them, and only its hash can tell.
	switch command := guard.TestCmd.Or(""); {
	case guard.TestCmdHash.IsKnown():
		if !record.IsHashOf(guard.TestCmdHash.Or(""), t.Guard) {
			list = append(list, unmetf("guard", "%s, whose hash is not that of %s; a difference may lie in what is redacted or cut",
				quote(guard.TestCmd), quote(record.Known(t.Guard))))
		}
	case strings.Contains(command, redact.Marker):
		list = append(list, unmetf("guard", "%s had a secret redacted, so the exact command is lost; "+
			"pass the secret in the environment, as $NAME, and run the job again", quote(guard.TestCmd)))
	case strings.HasSuffix(command, record.Ellipsis):
		list = append(list, unmetf("guard", "the command was cut to fit the record; move it into a script and run the job again"))
	default:
		need("guard", guard.TestCmd, t.Guard)
	}
	need("outcome", guard.FinalOutcome, record.OutcomePass)
	need("dir", guard.Dir, t.Dir)
	if t.AllowWorkTree {
		need("checkout", guard.Checkout, record.CheckoutClean, record.CheckoutWorkTree)
	} else {
		need("checkout", guard.Checkout, record.CheckoutClean)
	}
	if t.AllowAttest {
		need("observed-by", run.ObservedBy, record.ObservedByRun, record.ObservedByAttest)
	} else {
		need("observed-by", run.ObservedBy, record.ObservedByRun)
	}
	if !t.AllowNoSandbox {
		need("sandbox", run.Sandbox.Runtime, record.RuntimeNamespaces)
	}
	if !record.Is(run.Host.Integrity, record.IntegrityFailed) || !slices.Contains(t.Accept, r.JobID) {
		need("integrity", run.Host.Integrity, append([]string{record.IntegrityOK}, t.AllowIntegrity...)...)
	}
	if len(t.Fleets) > 0 {
		need("fleet", run.FleetID, t.Fleets...)
	}
	if len(t.Modes) > 0 {
		need("mode", run.Mode, t.Modes...)
	}
	if len(t.PolicyHashes) > 0 {
		need("policy-hash", run.Host.PolicyHash, t.PolicyHashes...)
	}
	return list
}

// isOwn reports whether a job ran in this repository. One with no name has the jobs that name none.
func (t Terms) isOwn(r *record.Record) bool {
	repo, known := r.Subject.Repo.Get()
	return known == (t.Repo != "") && (!known || t.isRepo(repo))
}

// isRepo also takes the names that an earlier release recorded: a forge's ssh host, and an alias.
func (t Terms) isRepo(name string) bool {
	return record.SameName(record.RepoName(name), t.Repo) || t.repoAlias != "" && record.SameName(name, t.repoAlias) ||
		slices.ContainsFunc(t.otherNames, func(other string) bool { return record.SameName(name, other) })
}

// quote writes a fact for a message: short, and free of secrets.
func quote(fact record.Text) string {
	text, known := fact.Get()
	if !known {
		return record.Unknown
	}
	return strconv.Quote(record.Shorten(redact.String(text), 300))
}
