package mergegate

import (
	"context"
	"fmt"
	"math/big"
	"reflect"
	"slices"

	"github.com/countersign/countersign/daemon/internal/evidence/origin"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// A pullCommit is one commit of a pull request: where it came from, and all that the pull request had changed by then.
type pullCommit struct {
	origin.Commit
	*scope
	// place is its index among the commits, and behind has a bit for its own and each ancestor's.
	place  int
	behind big.Int

	// patch is the digest of the diff from its merge base, and files has each file's. They are empty if it changes nothing.
	patch string
	files map[string]string
	// runs are the guard's on its tree, or on one of which it is a clean rebase or merge, the last sealed first.
	runs []*guardRun
}

// follows reports whether c is another commit, or comes after it.
func (c *pullCommit) follows(other *pullCommit) bool { return c.behind.Bit(other.place) == 1 }

// unlike returns those of some files to which c does something other than another commit does, each to its own merge base.
func (c *pullCommit) unlike(ctx context.Context, other *pullCommit, paths []string) (differ []string, err error) {
	var alike []string
	for _, path := range paths {
		identical, err := same(c.tree, other.tree, path)
		switch {
		case err != nil:
			return nil, err
		case c.files[path] != other.files[path]:
			differ = append(differ, path)
		case c.files[path] != "" && !identical:
			alike = append(alike, path)
		}
	}
	if len(alike) == 0 {
		return differ, nil
	}
	// A patch has no line numbers, so it also fits a look-alike place.
	_, replayed, err := c.history.Replay(ctx, c.fork, c.Tree, other.fork)
	if err != nil {
		return nil, err
	}
	for _, path := range alike {
		want, err := other.tree.Entry(path)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(replayed, func(change git.Change) bool { return change.Path == path && change.New == want }) {
			differ = append(differ, path)
		}
	}
	return differ, nil
}

// traceCommits finds the commits and their jobs. Their scopes share the head's reader.
func (p *pullCheck) traceCommits(ctx context.Context, head *scope) (err error) {
	names := append([]string{p.Terms.Repo}, p.Terms.otherNames...)
	if p.Terms.repoAlias != "" {
		names = append(names, p.Terms.repoAlias)
	}
	tracer := origin.Tracer{API: p.API, History: p.History, Repos: names, Trust: verify.Options{Keys: p.Keys, Org: p.Org, Hosts: p.Hosts}}
	tracer.Fleets = p.Terms.Fleets
	p.origins, err = tracer.Trace(ctx, head.base, head.commit)
	if err != nil {
		return err
	}
	p.report.Notes = append(p.report.Notes, p.origins.Notes...)
	// The tracer also takes other spellings of those names.
	for _, r := range p.origins.Records {
		if name, named := r.Subject.Repo.Get(); named && !p.Terms.isRepo(name) {
			p.Terms.otherNames = append(p.Terms.otherNames, name)
		}
	}

	byID := map[string]*pullCommit{}
	for i, traced := range p.origins.Commits {
		c := &pullCommit{Commit: traced, place: i}
		c.scope = &scope{history: head.history, objects: head.objects, commit: traced.Commit, base: head.base}
		c.behind.SetBit(&c.behind, i, 1)
		for _, id := range c.Parents {
			if parent := byID[id]; parent != nil {
				c.behind.Or(&c.behind, &parent.behind)
				c.fork = parent.fork
			}
		}
		if len(c.Parents) != 1 || c.fork == "" {
			c.fork, err = p.target.forkOf(ctx, c.base, c.commit)
		}
		if err != nil {
			return err
		}
		c.floor = c.fork
		byID[c.ID], p.commits, p.workers = c, append(p.commits, c), append(p.workers, c.Jobs...)
	}
	if err := p.describeCommits(ctx); err != nil {
		return err
	}
	p.head, p.workers = byID[head.commit.ID], newestFirst(p.workers)
	p.report.Patch = p.head.patch
	return nil
}

// describeCommits gives each commit its tree, and the digests of its diff from the merge base.
func (p *pullCheck) describeCommits(ctx context.Context) (err error) {
	diffs := make([]git.Diff, len(p.commits))
	for i, c := range p.commits {
		c.tree, err = c.objects.Tree(c.Tree)
		if err == nil {
			diffs[i].To = c.tree
			diffs[i].From, diffs[i].Changes, err = c.since(c.fork)
		}
		if err != nil {
			return err
		}
	}
	patches, err := p.History.AllPatches(ctx, diffs)
	if err != nil {
		return fmt.Errorf("can't read what the commits change: %w", err)
	}
	for i, c := range p.commits {
		if len(patches[i]) == 0 {
			continue
		}
		c.patch, c.files = git.PatchDigest(patches[i]), make(map[string]string, len(patches[i]))
		for j, change := range diffs[i].Changes {
			c.files[change.Path] = patches[i][j].Digest
		}
	}
	return nil
}

// lastToChange returns the newest commit that changes one of some files itself, or else the head.
func (p *pullCheck) lastToChange(paths []string) *pullCommit {
	sorted := slices.Sorted(slices.Values(paths))
	for _, c := range slices.Backward(p.commits) {
		if slices.ContainsFunc(c.Changes, func(change git.Change) bool {
			_, found := slices.BinarySearch(sorted, change.Path)
			return found
		}) {
			return c
		}
	}
	return p.head
}

// lastToHold returns the newest commit that holds a job's work, or nil.
func (p *pullCheck) lastToHold(jobID string) *pullCommit {
	for _, c := range slices.Backward(p.commits) {
		if slices.ContainsFunc(c.Jobs, func(r *record.Record) bool { return r.JobID == jobID }) {
			return c
		}
	}
	return nil
}

// requireRecords holds back each commit that says an agent wrote it, unless a record that can be believed agrees.
func (p *pullCheck) requireRecords(ctx context.Context) error {
	doubted, err := p.doubtedWorkers(ctx)
	if err != nil {
		return err
	}
	for _, c := range p.commits {
		if c.Unsure {
			p.raise(c, Problem{
				Code: record.ProblemUnrecordedAgent, Cure: needsApproval,
				Detail: "so many records have its files that the search was cut short, and an agent may have written it",
			}, "")
			continue
		}
		believed := slices.ContainsFunc(c.Jobs, func(r *record.Record) bool { return !doubted[r.JobID] })
		if c.SaysAgent == "" || believed || len(c.Parents) > 1 && len(c.Changes) == 0 {
			continue
		}
		lack := "no record has its work"
		if len(c.Jobs) > 0 {
			lack = "its only records are in doubt"
		}
		p.raise(c, Problem{
			Code: record.ProblemUnrecordedAgent, Detail: fmt.Sprintf("it says that an agent wrote it (%s), and %s", c.SaysAgent, lack),
			Cure: "run `countersign sync` on the host that did the work, or " + needsApproval,
		}, "")
	}
	return nil
}

// doubtedWorkers returns the jobs behind the commits that are no evidence. They still make their commits need a test,
// or revoking a host would turn its work into nobody's. A revocation reaches from some record on, so a host's newest tells of the rest.
func (p *pullCheck) doubtedWorkers(ctx context.Context) (map[string]bool, error) {
	doubted, sound := map[string]bool{}, map[record.Text]bool{}
	for _, r := range p.workers {
		unverified := p.origins.Unverified[r.JobID]
		if sound[r.Execution.DaemonID] && !unverified {
			continue
		}
		job, proven, err := p.proof(ctx, r.JobID)
		switch {
		case err != nil:
			return nil, err
		case proven == nil:
			doubted[r.JobID] = true
			p.note("job %s is no evidence of who wrote the work: %s", r.JobID, job.Unmet[0].Detail)
		case unverified && !reflect.DeepEqual(r, &proven.Record):
			return nil, fmt.Errorf("the control plane lists one record for job %s, and proves another", r.JobID)
		case proven.Doubt != nil:
			doubted[r.JobID] = true
			p.note("job %s is in doubt, since its host was revoked, and is no evidence of who wrote the work", r.JobID)
		default:
			sound[r.Execution.DaemonID] = true
		}
	}
	return doubted, nil
}
