package mergegate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A Base is the commit up to which history counts as reviewed. The zero Base is none.
type Base struct {
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
}

// A Target is what is to be judged, and what it is held to.
type Target struct {
	// Range is A..B, or "" for one commit.
	Range string
	// Commits are newest first.
	Commits []git.Commit
	Base    Base

	history   git.History
	home      state.Home
	unchecked []string
	// unmerged is set unless origin/HEAD shows that the end of a range is merged.
	unmerged bool
	// named is set when the user chose the base.
	named bool
	// projectFrom is the commit whose project file counts.
	projectFrom Base
}

// Locate finds the commits that revs names, one or a range A..B, and their base: baseRef, else a range's start, else origin/HEAD.
// A ref that a job of the host at home has moved counts as it was before.
func Locate(ctx context.Context, h git.History, home state.Home, revs, baseRef string) (*Target, error) {
	t := newTarget(h, home, baseRef != "")
	from, to, isRange := strings.Cut(revs, "..")
	var start string
	var err error
	if isRange {
		t.Range = revs
		start, err = t.unmoved(ctx, from)
		if err == nil {
			t.Commits, err = h.Range(ctx, start, to)
		}
	} else {
		t.Commits[0], err = h.Commit(ctx, revs)
	}
	if err != nil {
		return nil, err
	}
	remoteHead, err := h.RemoteHead(ctx)
	if err != nil {
		return nil, err
	}
	// By its full name, so that no tag or branch can stand in for it.
	id, err := t.unmoved(ctx, cmp.Or(baseRef, "refs/remotes/"+remoteHead))
	if err == nil {
		id, err = h.Resolve(ctx, id)
	}
	if err == nil {
		t.Base = Base{cmp.Or(baseRef, remoteHead), id}
	} else if t.named || !errors.Is(err, git.ErrNoCommit) && !errors.Is(err, errJobsRef) {
		return nil, fmt.Errorf("the base: %w", err)
	}
	// A range may start long ago or on a branch that nobody has reviewed, so origin/HEAD has the better settings.
	t.projectFrom = t.Base
	if !isRange || t.named {
		return t, nil
	}
	t.unmerged = true
	if t.Base.Commit != "" {
		fork, err := h.MergeBase(ctx, t.Base.Commit, t.Commits[0].ID)
		if err != nil {
			return nil, err
		}
		t.unmerged = fork != t.Commits[0].ID
	}
	t.Base.Ref = from
	t.Base.Commit, err = h.Resolve(ctx, start)
	t.projectFrom = cmp.Or(t.projectFrom, t.Base)
	return t, err
}

func newTarget(h git.History, home state.Home, named bool) *Target {
	t := &Target{history: h, named: named, Commits: make([]git.Commit, 1)}
	if _, err := os.Stat(home.Dir); err == nil { // a gate in CI may have none
		t.home = home
	}
	return t
}

var errJobsRef = errors.New("was made by a job, so it reviews nothing; fetch the reviewed branch, or give its commit")

func (t *Target) unmoved(ctx context.Context, rev string) (string, error) {
	if t.home.Dir == "" {
		return rev, nil
	}
	before, err := repopolicy.Unmoved(ctx, t.home, t.history, rev)
	if err == nil && before == "" {
		return "", fmt.Errorf("%q %w", rev, errJobsRef)
	}
	if err == nil && before != rev {
		t.unchecked = append(t.unchecked, fmt.Sprintf("what a job on this host moved %s to, since that ref counts as it was before; "+
			"if you know it to be reviewed, give the commit's id", rev))
	}
	return before, err
}

// Project returns the base's project file, or nil if there is none. It lacks an API that the judged commits chose.
func (t *Target) Project(ctx context.Context) (*state.Project, error) {
	project, err := t.readProject(ctx, t.projectFrom.Commit, "in "+t.projectFrom.Ref)
	if project == nil || project.API == "" {
		return project, err
	}
	// Where they are on the base already, it holds their changes to the file too.
	oldest := t.Commits[len(t.Commits)-1]
	fork, err := t.history.MergeBase(ctx, t.projectFrom.Commit, oldest.ID)
	if err != nil || fork != oldest.ID || len(oldest.Parents) == 0 {
		return project, err
	}
	before, beforeErr := t.readProject(ctx, oldest.Parents[0], "")
	own, _ := t.OwnProject(ctx) // one that can't be read chose nothing
	if own != nil && own.API == project.API && (beforeErr != nil || before != nil && before.API != project.API) {
		project.API = ""
	}
	return project, nil
}

// OwnProject returns the project file of the newest judged commit, or nil. Nobody has reviewed it.
func (t *Target) OwnProject(ctx context.Context) (*state.Project, error) {
	return t.readProject(ctx, t.Commits[0].ID, fmt.Sprintf("in commit %.12s", t.Commits[0].ID))
}

func (t *Target) readProject(ctx context.Context, commit, where string) (*state.Project, error) {
	if commit == "" {
		return nil, nil
	}
	objects, err := t.history.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	tree, err := objects.Tree(commit)
	if err != nil {
		return nil, err
	}
	text, err := tree.ReadFile(state.ProjectFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	project, err := state.ReadProject(bytes.NewReader(text), where)
	if err != nil {
		return nil, err
	}
	return &project, nil
}
