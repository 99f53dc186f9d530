package mergegate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// workflows are the files and folders, at the top of a repository, that say what its CI runs.
var workflows = []string{
	".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".gitea/workflows",
	".forgejo/workflows", ".travis.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "jenkinsfile",
}

// isWorkflow also takes a link or a submodule that stands where their folder would.
func isWorkflow(path string) bool {
	path = strings.ToLower(path) + "/"
	return slices.ContainsFunc(workflows, func(name string) bool {
		return strings.HasPrefix(path, name+"/") || strings.HasPrefix(name+"/", path)
	})
}

// weighRules holds back a change to a policy file or a CI workflow, whoever made it. A move shows as a deletion.
func (p *pullCheck) weighRules(ctx context.Context) error {
	isPolicy, err := p.policyTest()
	if err != nil {
		return err
	}
	forks, err := p.forks(ctx)
	if err != nil {
		return err
	}
	var policy, ci []string
	for _, fork := range forks {
		changes, err := p.changesToBase(fork)
		if err != nil {
			return err
		}
		for _, c := range changes {
			if isWorkflow(c.Path) {
				ci = append(ci, c.Path)
			} else if isPolicy(c.Path) {
				policy = append(policy, c.Path)
			}
		}
	}
	slices.Sort(policy)
	slices.Sort(ci)
	policy, ci = slices.Compact(policy), slices.Compact(ci)
	if len(ci) > 0 {
		detail := "it changes the CI workflow " + listOf(ci, 0)
		p.raise(p.lastToChange(ci), Problem{Code: record.ProblemWorkflowChanged, Detail: detail, Cure: needsApproval}, "")
	}
	if len(policy) == 0 {
		return nil
	}
	curedBy, err := p.acceptedWith(ctx, policy)
	detail := "it changes the policy file " + listOf(policy, 0)
	p.raise(p.lastToChange(policy), Problem{Code: record.ProblemPolicyChanged, Detail: detail, Cure: needsApproval}, curedBy)
	return err
}

// acceptedWith returns "--accept" if, as in a plain check, the user has accepted a pass that had those very policy files.
func (p *pullCheck) acceptedWith(ctx context.Context, policy []string) (curedBy string, err error) {
	var diffErr error
	accepted, err := p.firstPass(ctx, func(run *guardRun) bool {
		if !slices.Contains(p.Terms.Accept, run.record.JobID) || diffErr != nil {
			return false
		}
		var differ []string
		differ, diffErr = p.head.unlike(ctx, run.at, policy)
		return len(differ) == 0
	})
	if accepted != nil {
		curedBy = "--accept"
	}
	return curedBy, cmp.Or(err, diffErr)
}

// policyTest knows the files that every host counts as policy, and a host's own by what its jobs were let change.
func (p *pullCheck) policyTest() (func(path string) bool, error) {
	base, err := p.head.objects.Tree(p.head.base)
	if err != nil {
		return nil, err
	}
	opened := map[string]bool{}
	for _, r := range p.workers {
		for _, path := range r.Subject.PolicyEdits.Or(nil) {
			opened[record.UnquotePath(path)] = true
		}
	}
	isPolicy, err := policyFiles(base)
	return func(path string) bool { return opened[path] || isPolicy(path) }, err
}

// forks returns every merge base of the head. Where there are two, a diff from one alone can hide the undoing of the other.
func (p *pullCheck) forks(ctx context.Context) ([]string, error) {
	if !slices.ContainsFunc(p.commits, func(c *pullCommit) bool { return len(c.Parents) > 1 }) {
		return []string{p.head.fork}, nil
	}
	all, err := p.History.AllMergeBases(ctx, p.head.base, p.head.ID)
	if len(all) == 0 {
		all = []string{p.head.fork}
	}
	return all, err
}

// changesToBase returns the head's changes since a merge base, less those that the base has made too.
func (p *pullCheck) changesToBase(fork string) (changes []git.Change, err error) {
	base, err := p.head.objects.Tree(p.head.base)
	if err != nil {
		return nil, err
	}
	_, all, err := p.head.since(fork)
	for _, c := range all {
		inBase, err := base.Entry(c.Path)
		if err != nil {
			return nil, err
		}
		if inBase != c.New {
			changes = append(changes, c)
		}
	}
	return changes, err
}
