package mergegate

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/suite"
	"github.com/countersign/countersign/shared/record"
)

// A review holds what a record took as reviewed, its suite and its policy files, to what git shows.
type review struct {
	*scope
	terms  Terms
	record *record.Record
	// reviewed is the tree of the record's reviewed commit, if onBase.
	reviewed git.Tree
	onBase   bool
	// stale is set when that commit is older than the one at which the work left the base.
	stale bool
}

func (t Terms) reviewOf(ctx context.Context, s *scope, r *record.Record) (rv review, err error) {
	rv, commit := review{scope: s, terms: t, record: r}, r.Subject.ReviewedCommit
	rv.onBase, err = s.leadsTo(ctx, commit, s.base)
	if err == nil && rv.onBase {
		rv.reviewed, err = s.objects.Tree(commit.String())
	}
	if err == nil && rv.onBase && !record.Is(commit, s.floor) {
		rv.stale, err = s.leadsTo(ctx, commit, s.floor)
	}
	return rv, err
}

// unreviewed returns the conditions that a record of the scope's tree fails by git's account.
func (t Terms) unreviewed(ctx context.Context, s *scope, r *record.Record) (unmet []Unmet, err error) {
	rv, err := t.reviewOf(ctx, s, r)
	if err != nil {
		return nil, err
	}
	if !t.AllowSuiteChange {
		unmet, err = rv.suite()
	}
	if err != nil || slices.Contains(t.Accept, r.JobID) {
		return unmet, err
	}
	policy, err := rv.policy()
	return append(unmet, policy...), err
}

func (rv review) suite() ([]Unmet, error) {
	fail := func(format string, args ...any) ([]Unmet, error) {
		return []Unmet{unmetf("suite", format, args...)}, nil
	}
	claim, began := rv.record.Verification, rv.record.Subject.BaseCommit
	if record.Is(claim.Suite, record.SuiteChanged) {
		return fail("%s", didNotHold(rv.record))
	}
	doubt, err := rv.doubt()
	if err != nil || doubt == "" {
		return nil, err
	}

	// Where the job began on a commit that has since been rewritten, the merge base does as well.
	_, found, err := rv.treeOf(began)
	if err != nil {
		return nil, err
	}
	starts := []string{rv.fork}
	if found {
		starts = append(starts, began.String())
	} else if began.IsKnown() && rv.base == "" {
		return fail("%s, and this clone lacks commit %.12s, where the job began; fetch more of the history", doubt, began)
	}
	for _, start := range starts {
		files, err := rv.terms.suiteChanges(rv.scope, start)
		if err != nil {
			return nil, err
		}
		if len(files) > 0 {
			return fail("git shows %s changed since %.12s, and %s", listOf(files, 0), start, doubt)
		}
	}
	return nil, nil
}

// doubt says why the record's word on the suite is not believed, or returns "".
func (rv review) doubt() (string, error) {
	claim, reviewed := rv.record.Verification, rv.record.Subject.ReviewedCommit
	switch {
	case !record.Is(claim.Suite, record.SuiteUnchanged) && !record.Is(claim.Suite, record.SuiteHeld):
		return "the record doesn't say that the reviewed suite passed", nil
	case rv.base != "" && !rv.onBase:
		return fmt.Sprintf("the job took commit %.12s as reviewed, which is not on the base", reviewed), nil
	}
	// With no base the verdict says so, and a clone may then be too shallow to have that commit.
	_, found, err := rv.treeOf(reviewed)
	if err != nil || !found {
		return "", err
	}
	covered := suiteFiles(rv.record)
	for _, start := range slices.Compact([]string{reviewed.String(), rv.fork}) {
		files, err := rv.terms.suiteChanges(rv.scope, start)
		if err != nil {
			return "", err
		}
		for _, path := range files {
			if total := claim.SuiteFilesCount.Or(0); total > int64(len(covered)) && !slices.Contains(covered, path) {
				return fmt.Sprintf("the record had room for only %d of its %d suite files", len(covered), total), nil
			}
			if !slices.Contains(covered, path) {
				return fmt.Sprintf("the record's suite_files lacks %q", path), nil
			}
			if outdated, err := rv.outdated(path); err != nil || outdated && start == rv.fork {
				return fmt.Sprintf("the job put back an older %q than the base's, from commit %.12s", path, reviewed), err
			}
		}
	}
	return "", nil
}

// outdated reports whether the base has changed a file since the record's reviewed commit, and before the work left it.
func (rv review) outdated(path string) (bool, error) {
	if !rv.stale {
		return false, nil
	}
	floor, err := rv.objects.Tree(rv.floor)
	if err != nil {
		return false, err
	}
	current, err := same(rv.reviewed, floor, path)
	return !current, err
}

// suiteChanges returns the suite's files that differ from a commit's, and none for "".
// It leaves out a manifest in which nothing changed that the tests depend on.
func (t Terms) suiteChanges(s *scope, start string) (files []string, err error) {
	if start == "" {
		return nil, nil
	}
	from, changes, err := s.since(start)
	if err != nil {
		return nil, err
	}
	difference, err := suite.Compare(from, s.tree, git.Paths(changes), suite.Guard{Command: t.Guard, Dir: t.Dir, Patterns: t.Suite})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(difference.Files, func(path string) bool {
		merged, isManifest := difference.Merged[path]
		if !isManifest {
			return false
		}
		content, err := s.tree.ReadFile(path)
		return err == nil && slices.Equal(content, merged)
	}), nil
}

// policy finds the policy files that the work changes, unless the host compared them with the base's.
func (rv review) policy() ([]Unmet, error) {
	edits, opened := rv.record.Subject.PolicyEdits.Get()
	// Git can't be asked about these without a base, nor about those that the record had no room for.
	if total := rv.record.Subject.PolicyEditsCount.Or(0); rv.base == "" && len(edits) > 0 || total > int64(len(edits)) {
		return []Unmet{unmetf("policy", "the job was let change %s", listOf(edits, total))}, nil
	}
	if rv.base == "" {
		return nil, nil
	}
	base, err := rv.objects.Tree(rv.base)
	if err != nil {
		return nil, err
	}
	isPolicy, err := policyFiles(base)
	if err != nil {
		return nil, err
	}
	_, changes, err := rv.since(rv.fork)
	if err != nil {
		return nil, err
	}
	// `countersign test` takes the policy files as it finds them, whoever wrote them, and an open file may be anything.
	compared := rv.onBase && !opened && len(rv.record.Execution.Workers.Or(nil)) > 0
	var files []string
	for _, c := range changes {
		if !isPolicy(c.Path) && !slices.ContainsFunc(edits, func(path string) bool { return record.UnquotePath(path) == c.Path }) {
			continue
		}
		inBase, err := base.Entry(c.Path)
		if err != nil {
			return nil, err
		}
		outdated, err := rv.outdated(c.Path)
		if err != nil {
			return nil, err
		}
		// A first project file replaces no rule, and has to reach the base somehow.
		first := c.Path == state.ProjectFile && inBase == (git.Entry{}) && c.Old == inBase
		if !first && inBase != c.New && (!compared || outdated) {
			files = append(files, c.Path)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	return []Unmet{unmetf("policy", "git shows %s changed since %.12s, and the job didn't compare that with the base",
		listOf(files, 0), rv.fork)}, nil
}

// policyFiles returns a test for the paths that every host counts as policy, and those to which one at the base's top is a link.
func policyFiles(base git.Tree) (func(name string) bool, error) {
	const top = "/repository"
	patterns, err := repopolicy.Compile(nil, top, "")
	if err != nil {
		return nil, err
	}
	names, err := base.ReadDir(".")
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for _, name := range names {
		if kind, err := base.Kind(name); err != nil || kind != fs.ModeSymlink {
			continue
		}
		target, err := base.ReadFile(name)
		if err != nil {
			return nil, err
		}
		links[name] = path.Clean(string(target))
	}
	return func(name string) bool {
		for link, target := range links {
			if rest, below := strings.CutPrefix(name+"/", target+"/"); below && patterns.Match(path.Join(top, link, rest)) {
				return true
			}
		}
		return patterns.Match(path.Join(top, name))
	}, nil
}

func suiteFiles(r *record.Record) (paths []string) {
	for _, path := range r.Verification.SuiteFiles.Or(nil) {
		paths = append(paths, record.UnquotePath(path))
	}
	return paths
}

// listOf names the first few of some files or places. total counts them, if the list was cut.
func listOf(names []string, total int64) string {
	const most = 3
	total = max(total, int64(len(names)))
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, quote(record.Known(name)))
	}
	switch more := total - int64(len(shown)); {
	case len(shown) == 0:
		return "files that the record doesn't name"
	case more > 0:
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}
