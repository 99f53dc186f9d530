package mergegate

import (
	"context"
	"fmt"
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

// Judge reports on the commits of the range that span names or, if it is empty, on the one commit.
func (g *Gate) Judge(ctx context.Context, span string, commits []Commit) (*Report, error) {
	// Another org's token would only ever find "no record", which hides the cause.
	who, err := g.API.Whoami(ctx)
	if err != nil {
		return nil, err
	}
	if who.OrgID != g.Org {
		return nil, fmt.Errorf("KIWI_TOKEN belongs to org %q, and --org is %q; use a read token of that org", who.OrgID, g.Org)
	}
	r := &Report{Org: g.Org, Repo: g.Terms.Repo, HostsPinned: g.Hosts != nil, Range: span, Commits: make([]Verdict, 1)}
	if span != "" {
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
