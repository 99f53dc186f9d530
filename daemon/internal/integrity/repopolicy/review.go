package repopolicy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// ReviewOptions says what counts as reviewed for a job.
type ReviewOptions struct {
	Repo *git.Repo // nil without git
	// Ref is the policy ref, or "" for the default branch of the remote, else its main or master, and failing that HEAD.
	Ref string
	// Home remembers the refs that jobs have moved.
	Home  state.Home
	JobID string
	// Env is for asking the remote. No search path in it may lead into the work tree.
	Env []string
	// Offline leaves the remote unasked.
	Offline bool
	Notef   func(format string, args ...any)
}

// A Review is the history that counts as reviewed for one job. A ref that a job has moved
// counts as it was before, in that job and in later ones, unless the remote has it there too.
type Review struct {
	// Ref is the policy ref's name, or HEAD.
	Ref string
	// Tip is its commit, and Commit the merge base of that and the job's last commit. With no commit at all they are "".
	Tip, Commit string
	// Shallow is set when the history is too short to give a merge base, so that Tip stands in for it.
	Shallow bool

	options ReviewOptions
	moves   *moves
	// follows is the full name of the ref that Tip came from, if any, and asked where a job last put it.
	follows, asked string
	last           git.Position
	// lost is set when the refs couldn't be read after the last step, so that last is out of date.
	lost bool
	// committed is Commit without what an unfinished merge takes in.
	committed string
	// self is set when the policy ref is the job's own branch.
	self bool
}

// A RefError reports a policy ref that names no commit.
type RefError struct{ error }

// OpenReview finds the reviewed commit. Call it before the agent starts, and [Review.Close] when the job is over.
func OpenReview(ctx context.Context, o ReviewOptions) (*Review, error) {
	rv := &Review{Ref: o.Ref, options: o}
	r := o.Repo
	if r == nil && o.Ref != "" {
		return nil, RefError{fmt.Errorf("--policy-ref %q needs git and a repository", o.Ref)}
	}
	if r == nil {
		return rv, nil
	}
	var err error
	rv.last = git.Position{Refs: r.Refs, Head: r.Base, Branch: r.Branch, Merging: r.Merging}
	rv.moves, err = loadMoves(o.Home, r.GitDirs(), rv.last, o.JobID)
	if err == nil {
		err = rv.resolve(ctx, rv.moves.trusted(r.Refs))
	}
	if err == nil {
		rv.committed, err = rv.mergeBase(ctx, r.Base)
	}
	if err == nil {
		err = rv.takeInMerge(ctx)
	}
	return rv, err
}

func (rv *Review) resolve(ctx context.Context, trusted git.Refs) (err error) {
	r := rv.options.Repo
	remote := cmp.Or(r.RemoteName, "origin")
	defaultRef := remote + "/HEAD"
	if rv.Ref == "" && trusted.Find(defaultRef) == "" {
		if gone, err := r.SymbolicRef(ctx, "refs/remotes/"+defaultRef); err != nil || gone != "" && r.Refs[gone] == "" {
			return RefError{errors.Join(err, fmt.Errorf("%s points at %q, which is gone; "+
				"run `git remote set-head %s --auto`, or give --policy-ref", defaultRef, gone, remote))}
		}
		rv.Ref = usualDefault(trusted, remote)
		if r.Remote != "" && r.Base != "" {
			rv.options.Notef("this clone has no %s, so the policy files and tests of %s count as reviewed; "+
				"run `git remote set-head %s --auto`, or give --policy-ref", defaultRef, rv.Ref, remote)
		}
	}
	if rv.Ref == "" {
		rv.Ref = defaultRef
	}
	name, suffix := splitRevision(rv.Ref)
	if strings.Contains(name, "@{") {
		name = cmp.Or(r.FullName(ctx, name), name)
	}

	rev := rv.Ref
	switch full := trusted.Find(name); {
	case name == record.SelfReviewed || name == "@":
		rev = rv.moves.trustedHead(r.Base)
		if rev != r.Base {
			rv.options.Notef("an earlier job made the commit at HEAD, so only what came before that job counts as reviewed")
		}
		rv.self = true
		if rev == "" {
			return nil
		}
		rev += suffix
	case full != "":
		rv.follows = trusted.Target(full)
		rv.Tip, rv.self = trusted[rv.follows], rv.follows == "refs/heads/"+r.Branch
		if rv.confirm(ctx, r.Refs) {
			rv.Tip = r.Refs[rv.follows]
		}
		rev = rv.Tip + suffix
		if suffix != "" {
			rv.follows = ""
		}
	case r.Refs.Find(name) != "":
		return RefError{fmt.Errorf("--policy-ref %q was made by a job, so it reviews nothing; "+
			"fetch the reviewed branch, or give its commit", name)}
	}
	rv.Tip, err = r.Resolve(ctx, rev)
	if err == nil && rv.Tip == "" {
		err = RefError{fmt.Errorf("--policy-ref %q names no commit here; fetch it, or correct the name", rv.Ref)}
	}
	// The job's first commit by its id is HEAD all the same, unless a remote has it.
	rv.self = rv.self || rv.follows == "" && trusted.Find(name) == "" && rv.Tip == r.Base && !onRemote(trusted, rv.Tip)
	return err
}

// usualDefault stands in for a remote's HEAD, which only `git clone` is sure to make.
func usualDefault(refs git.Refs, remote string) string {
	for _, branch := range []string{remote + "/main", remote + "/master"} {
		if refs["refs/remotes/"+branch] != "" {
			return branch
		}
	}
	return record.SelfReviewed
}

func onRemote(refs git.Refs, commit string) bool {
	for ref, id := range refs {
		if id == commit && strings.HasPrefix(ref, "refs/remotes/") {
			return true
		}
	}
	return false
}

// confirm reports whether a job has moved the policy ref to where the remote has it too.
func (rv *Review) confirm(ctx context.Context, now git.Refs) bool {
	moved := now[rv.follows]
	if rv.follows == "" || moved == rv.moves.trusted(rv.options.Repo.Refs)[rv.follows] || moved == rv.Tip || moved == rv.asked {
		return false
	}
	rv.asked = moved
	if moved != "" && !rv.options.Offline && rv.options.Repo.AskRemote(ctx, rv.follows, rv.options.Env) == moved {
		rv.moves.believe(rv.follows, moved)
		return true
	}
	rv.options.Notef("a job moved %s, and no remote confirms that, so it counts as reviewed only as it was before (%.12s); "+
		"fetching it again puts that right", rv.follows, rv.Tip)
	return false
}

// advance moves Tip towards a commit that the remote has confirmed, and stops short of what the job pushed there itself.
func (rv *Review) advance(ctx context.Context, confirmed string) error {
	r := rv.options.Repo
	before, err := r.BeforePush(ctx, rv.follows, rv.Tip)
	if err != nil {
		return err
	}
	if before == "" {
		rv.Tip = confirmed
		return nil
	}
	// The job can write that log, so the commit must lie between the two that are known.
	for _, pair := range [][2]string{{before, confirmed}, {rv.Tip, before}} {
		if fork, err := r.MergeBase(ctx, pair[1], pair[0]); err != nil || fork != pair[0] {
			return err
		}
	}
	rv.Tip = before
	return nil
}

func (rv *Review) mergeBase(ctx context.Context, head string) (string, error) {
	if rv.Tip == "" || head == "" {
		return rv.Tip, nil
	}
	base, err := rv.options.Repo.MergeBase(ctx, rv.Tip, head)
	rv.Shallow = base == "" && rv.options.Repo.Shallow()
	return cmp.Or(base, rv.Tip), err
}

// Begin notes where the refs are, so that the next job can tell what this one moved even if it is killed.
func (rv *Review) Begin() error {
	if rv.moves == nil {
		return nil
	}
	return rv.moves.begin()
}

// Follow looks at where a step has left the refs and HEAD, and moves Commit along with a rebase or a merge.
func (rv *Review) Follow(ctx context.Context) error {
	r := rv.options.Repo
	if r == nil {
		return nil
	}
	now, err := r.Position(ctx)
	rv.lost = err != nil
	if rv.lost { // a repository that the job has wrecked reviews nothing new
		return nil
	}
	tip, was := rv.Tip, rv.last
	rv.last = now
	if rv.confirm(ctx, now.Refs) {
		if err := rv.advance(ctx, now.Refs[rv.follows]); err != nil {
			return err
		}
	}
	if rv.Tip == tip && now.Head == was.Head && now.Merging == was.Merging || now.Head == "" {
		return nil
	}
	if err := rv.followHead(ctx); err != nil {
		return err
	}
	return rv.takeInMerge(ctx)
}

func (rv *Review) followHead(ctx context.Context) error {
	r, now := rv.options.Repo, rv.last
	commit, err := rv.mergeBase(ctx, now.Head)
	if err != nil || commit == rv.committed {
		return err
	}
	// Going back in history would shed the newest tests. Only a branch that was there already may be older.
	if now.Branch == r.Branch || r.Refs["refs/heads/"+now.Branch]+r.Refs["refs/remotes/"+r.RemoteName+"/"+now.Branch] == "" {
		if older, err := r.MergeBase(ctx, rv.committed, commit); err != nil || older == commit {
			return err
		}
	}
	rv.committed = commit
	return nil
}

// takeInMerge sets Commit to what it will be once an unfinished merge is committed, since the work tree has that merge's files.
func (rv *Review) takeInMerge(ctx context.Context) error {
	r := rv.options.Repo
	rv.Commit = rv.committed
	if rv.last.Merging == "" || rv.Tip == "" {
		return nil
	}
	theirs, err := r.MergeBase(ctx, rv.Tip, rv.last.Merging)
	if err != nil || theirs == "" {
		return err
	}
	older, err := r.MergeBase(ctx, theirs, rv.committed)
	if err == nil && older == rv.committed {
		rv.Commit = theirs
	}
	return err
}

// Name returns the policy ref as the record gives it: [record.SelfReviewed] for the job's own branch, under any name.
func (rv *Review) Name() string {
	if rv.self {
		return record.SelfReviewed
	}
	return rv.Ref
}

// Refs returns the refs as [Review.Follow] last saw them.
func (rv *Review) Refs() git.Refs { return rv.last.Refs }

// Merging returns the commit of an unfinished merge as [Review.Follow] last saw it, or "".
func (rv *Review) Merging() string { return rv.last.Merging }

// Close remembers the refs that the job has moved, as [Review.Follow] last saw them.
// If it couldn't see them, the next job works that out, as after one that was killed.
func (rv *Review) Close() error {
	if rv.moves == nil || rv.lost {
		return nil
	}
	return rv.moves.end(rv.last)
}
