package mergegate

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
)

// A Report is the verdict on a commit or a range, with what it was held to.
type Report struct {
	OK          bool      `json:"ok"`
	Org         string    `json:"org_id"`
	Repo        string    `json:"repo"`
	HostsPinned bool      `json:"hosts_pinned"`
	Range       string    `json:"range,omitzero"`
	Commits     []Verdict `json:"commits"`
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

// Check judges what revs names: one commit, or each first-parent commit of a range A..B.
// It reads the variables of GitHub Actions with getenv. An error means that there is no verdict.
func (g Gate) Check(ctx context.Context, revs string, getenv func(string) string) (*Report, error) {
	from, to, isRange := strings.Cut(revs, "..")
	commits := make([]git.Commit, 1)
	var err error
	if isRange {
		commits, err = g.History.Range(ctx, from, to)
	} else {
		commits[0], err = g.History.Commit(ctx, revs)
	}
	if err != nil {
		return nil, err
	}
	g.Terms.Dir = path.Clean(g.Terms.Dir)
	g.Terms.Repo, err = repoName(ctx, g.History, g.Terms.Repo, getenv)
	if err != nil {
		return nil, err
	}
	g.Terms.repoAlias, err = g.History.Alias(ctx, g.Terms.Repo)
	if err != nil {
		return nil, err
	}
	// Another org's token would only ever find "no record", which hides the cause.
	who, err := g.API.Whoami(ctx)
	if err != nil {
		return nil, err
	}
	if who.OrgID != g.Org {
		return nil, &WrongOrgError{TokenOrg: who.OrgID, PinnedOrg: g.Org}
	}

	r := &Report{Org: g.Org, Repo: g.Terms.Repo, HostsPinned: g.Hosts != nil, Commits: make([]Verdict, 1)}
	if isRange {
		r.Range = revs
		r.Commits, err = g.judgeRange(ctx, commits)
	} else {
		r.Commits[0], err = g.judgeCommit(ctx, commits[0])
	}
	if err != nil {
		return nil, err
	}
	r.OK = r.Having(Attested) == len(commits)
	return r, nil
}
