package mergegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A Report is the verdict on a commit or a range, with what it was held to.
type Report struct {
	OK          bool      `json:"ok"`
	Org         string    `json:"org_id"`
	Repo        string    `json:"repo"`
	HostsPinned bool      `json:"hosts_pinned"`
	Range       string    `json:"range,omitzero"`
	Commits     []Verdict `json:"commits"`
	Base        Base      `json:"base,omitzero"`
	// Unchecked says what the verdict could not take into account.
	Unchecked []string `json:"unchecked,omitzero"`
}

// Having counts the commits with a status.
func (r *Report) Having(status Status) (n int) {
	for _, v := range r.Commits {
		if v.Status == status {
			n++
		}
	}
	return n
}

// A WrongOrgError says that the token belongs to another org than the pinned one.
type WrongOrgError struct{ TokenOrg, PinnedOrg string }

func (e *WrongOrgError) Error() string {
	return fmt.Sprintf("the token belongs to org %q, not %q", e.TokenOrg, e.PinnedOrg)
}

// begin readies the gate for one check, and makes sure that its token reads this repository's records.
func (g *Gate) begin(ctx context.Context, target *Target, getenv func(string) string) (who wire.Caller, err error) {
	g.target, g.asked, g.Terms.Dir = target, &lookups{}, path.Clean(g.Terms.Dir)
	g.asked.refused = sync.OnceValues(func() ([]*record.Record, error) { return g.listRefused(ctx) })
	named := g.Terms.Repo != ""
	g.Terms.Repo, err = repoName(ctx, g.History, g.Terms.Repo, getenv)
	// A repository with no remote has no name, and neither have its jobs.
	if err != nil && (named || !errors.Is(err, ErrNoRepoName)) {
		return who, err
	}
	g.Terms.repoAlias, err = g.History.Alias(ctx, g.Terms.Repo)
	if err != nil {
		return who, err
	}
	// Another org's token would only ever find "no record", which hides the cause.
	who, err = g.API.Whoami(ctx)
	if err != nil {
		return who, err
	}
	if who.OrgID != g.Org {
		return who, &WrongOrgError{TokenOrg: who.OrgID, PinnedOrg: g.Org}
	}
	if !wire.Covers(who.Repos, g.Terms.Repo) {
		return who, fmt.Errorf("the token reads only the records of %s, and this repository is %s; set KIWI_TOKEN to a read token that covers it",
			wire.ListRepos(who.Repos), cmp.Or(g.Terms.Repo, "without a name"))
	}
	return who, nil
}

// readsEarlier refuses a token from which a rename would hide a failure.
func readsEarlier(who wire.Caller, names wire.RepoNames) error {
	for _, name := range names.Earlier {
		if !wire.Covers(who.Repos, name) {
			return fmt.Errorf("the token reads only the records of %s, and this repository was once %s; "+
				"set KIWI_TOKEN to a read token that covers both names", wire.ListRepos(who.Repos), name)
		}
	}
	return nil
}

// Check judges a target's commits. It reads the variables of GitHub Actions with getenv. An error means that there is no verdict.
func (g Gate) Check(ctx context.Context, target *Target, getenv func(string) string) (*Report, error) {
	who, err := g.begin(ctx, target, getenv)
	if err != nil {
		return nil, err
	}
	if len(who.Repos) > 0 {
		names, err := g.API.RepoNames(ctx, g.Terms.Repo)
		if err := cmp.Or(err, readsEarlier(who, names)); err != nil {
			return nil, err
		}
	}
	r := &Report{Org: g.Org, Repo: g.Terms.Repo, HostsPinned: g.Hosts != nil, Range: target.Range, Base: target.Base}
	if r.Range != "" {
		r.Commits, err = g.judgeRange(ctx, target.Commits)
	} else {
		r.Commits = make([]Verdict, 1)
		r.Commits[0], err = g.judgeCommit(ctx, target.Commits[0])
	}
	if err != nil {
		return nil, err
	}
	for _, v := range r.Commits {
		if v.Status != Attested && v.unpinned != "" {
			return nil, fmt.Errorf("job %s: %w", v.unpinned, ErrUnpinnedKey)
		}
	}
	if r.Repo == "" && slices.ContainsFunc(r.Commits, Verdict.lacksOnlyName) {
		return nil, ErrNoRepoName
	}
	r.OK = r.Having(Attested) == len(target.Commits)
	r.Unchecked = slices.Clone(target.unchecked)
	r.noteUnchecked(!g.asked.tooOld.Load())
	return r, nil
}

// lacksOnlyName reports whether a job would pass if the repository had its name.
func (v Verdict) lacksOnlyName() bool {
	return slices.ContainsFunc(v.Nearest, func(j Job) bool { return len(j.Unmet) == 1 && j.Unmet[0].Condition == "repo" })
}

func (r *Report) noteUnchecked(refusedListable bool) {
	if r.Base == (Base{}) {
		r.Unchecked = append(r.Unchecked, fmt.Sprintf("whether the tests and policy files that a job took as reviewed really were, "+
			"and refused work from before the last %d commits, since there is no base", withoutBase))
	}
	if !refusedListable {
		r.Unchecked = append(r.Unchecked, "refused work that was rebased or copied, since the control plane is too old to list it")
	}
	if slices.ContainsFunc(r.Commits, func(v Verdict) bool { return v.Job != nil && v.Job.Host.Enrolled == "" }) {
		r.Unchecked = append(r.Unchecked, "how a job's host was enrolled, since its bundle doesn't say: the control plane "+
			"has yet to put that host in the chain, or is too old to show enrolments and revocations")
	}
	if slices.ContainsFunc(r.Commits, func(v Verdict) bool { return v.cut }) {
		r.Unchecked = append(r.Unchecked, fmt.Sprintf("edits to refused work from before the last %d commits or trees", maxLineage))
	}
}
