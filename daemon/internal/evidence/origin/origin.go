// Package origin finds the jobs and turns whose work a range of commits holds.
//
// It goes by content, since a rebase or a squash leaves none of the commits and trees that a record names.
package origin

import (
	"context"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// A Tracer looks up the records behind a repository's commits.
type Tracer struct {
	API     *client.Client
	History git.History
	Trust   verify.Options
	// Repos are all the names under which the repository's jobs were recorded: its own, earlier ones and its forks'.
	Repos []string
}

// A Trace is where the work of a range came from.
type Trace struct {
	// Commits are all of the range, side branches too, parents first.
	Commits []Commit
	// Records are the repository's jobs that were met, in the order of the chain: tests, failures and refused work too.
	// Their signatures are verified, but not their place in the chain or their hosts' standing.
	Records []*record.Record
	// Notes say what a reader must not assume.
	Notes []string
}

// A Commit is one commit of a [Trace].
type Commit struct {
	git.Commit
	// Origin is [record.OriginAgent] or one of its siblings.
	Origin string
	// Jobs are those whose work it holds, in the order of the chain.
	Jobs []*record.Record
	// SaysAgent is why its author or trailers say that an agent wrote it, or "".
	SaysAgent string
	// Changes are its own. Those of a merge are what merging its parents would not have given.
	Changes []git.Change
}

// Trace follows the commits of base..head, of which base is a commit's id.
func (t Tracer) Trace(ctx context.Context, base string, head git.Commit) (*Trace, error) {
	logged, err := t.History.Log(ctx, base, head.ID, 1000)
	if err != nil {
		return nil, err
	}
	objects, err := t.History.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	trace := &Trace{}
	for _, l := range logged {
		c := Commit{Commit: l.Commit, Origin: record.OriginUnrecorded}
		if len(l.Parents) == 1 {
			c.Changes, err = objects.Diff(l.Parents[0], l.Tree)
		}
		if err != nil {
			return nil, err
		}
		trace.Commits = append(trace.Commits, c)
	}
	return trace, nil
}
