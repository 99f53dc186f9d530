// Package origin finds the jobs and turns whose work a range of commits holds.
//
// It goes by content, since a rebase or a squash leaves none of the commits and trees that a record names.
// A job's change to a file is an edit, from one blob to another. Records account for a commit's change to that
// file when edits lead from the version before the commit to the version after it.
package origin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

const (
	maxCommits = 1000
	// maxRounds is the most rounds of lookups. A round finds one more turn only where each turn edits what the last one wrote.
	maxRounds = 100
)

// A Tracer looks up the records behind a repository's commits.
type Tracer struct {
	API     *client.Client
	History git.History
	Trust   verify.Options
	// Repos are all the names under which the repository's jobs were recorded: its own, earlier ones and its forks'.
	Repos []string
	// Fleets are those whose verdicts count.
	Fleets []string
}

// A Trace is where the work of a range came from.
type Trace struct {
	// Commits are all of the range, side branches too, parents first.
	Commits []Commit
	// Records are the repository's jobs that were met, in the order of the chain: tests, failures and refused work too.
	// Their signatures are verified, but not their place in the chain or their hosts' standing.
	Records []*record.Record
	// Unverified names those of them that are unsigned, or under a key that the pins don't lead to. Only a bundle can vouch for one.
	Unverified map[string]bool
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
	// Unsure is set when records don't account for it, and the search for them was cut short. It may hold an agent's work.
	Unsure bool
}

// A search is the state of one [Tracer.Trace].
type search struct {
	Tracer
	objects *git.Objects
	// nodes are the range's commits, parents first.
	nodes []*node
	byID  map[string]*node

	// jobs are those that were met, by id, and edits are theirs, by the version that each left and by its patch.
	jobs  map[string]*record.Record
	edits map[string][]*edit
	// unverified is [Trace.Unverified], and followedKeys is set once Trust has the keys that the pinned ones name.
	unverified   map[string]bool
	followedKeys bool
	// starts has the commit on which each job began.
	starts map[*record.Record]string
	// verdicts has those that were met for each diff, by its digest.
	verdicts map[string][]*verdict
	// asked are the keys that were looked up, and cut those of them that have more records than came.
	asked, cut map[wire.Key]bool

	// since has the base's commits from a job's start to a floor.
	since map[[2]string][]*step
	notes []string
}

// Trace follows the commits of base..head, of which base is a commit's id.
func (t Tracer) Trace(ctx context.Context, base string, head git.Commit) (*Trace, error) {
	objects, err := t.History.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	s := &search{
		Tracer: t, objects: objects, byID: map[string]*node{}, jobs: map[string]*record.Record{}, edits: map[string][]*edit{},
		starts: map[*record.Record]string{}, verdicts: map[string][]*verdict{}, unverified: map[string]bool{},
		asked: map[wire.Key]bool{}, cut: map[wire.Key]bool{}, since: map[[2]string][]*step{},
	}
	if err := s.readRange(ctx, base, head.ID); err != nil {
		return nil, err
	}
	if err := s.follow(ctx, s.exactKeys()); err != nil {
		return nil, err
	}
	guessed, err := s.guess(ctx)
	if err == nil && len(guessed) > 0 {
		err = s.follow(ctx, guessed)
	}
	if err == nil {
		err = s.followSquashes(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.result(), nil
}

// follow looks up keys, and then those to which the records lead, until they lead to no more.
func (s *search) follow(ctx context.Context, keys []wire.Key) error {
	for range maxRounds {
		if err := s.find(ctx, keys); err != nil {
			return err
		}
		leads, err := s.match(ctx)
		keys = slices.DeleteFunc(leads, func(key wire.Key) bool { return s.asked[key] })
		if err != nil || len(keys) == 0 {
			return err
		}
	}
	s.notef("the work was followed back through %d turns, and earlier ones may be missing", maxRounds)
	return nil
}

func (s *search) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

func (s *search) result() *Trace {
	trace := &Trace{Records: slices.SortedFunc(maps.Values(s.jobs), bySeq), Unverified: s.unverified}
	for _, n := range s.nodes {
		c := Commit{Commit: n.Commit, Origin: record.OriginAgent, SaysAgent: agent.Authorship(n.Author, n.Message)}
		for _, f := range n.files {
			c.Changes = append(c.Changes, f.Change)
			for _, e := range f.credited {
				c.Jobs = append(c.Jobs, e.job)
			}
			if !f.accounted {
				c.Origin = record.OriginMixed
				c.Unsure = c.Unsure || s.wasCut(f)
			}
		}
		slices.SortFunc(c.Jobs, bySeq)
		c.Jobs = slices.Compact(c.Jobs)
		if len(c.Jobs) == 0 {
			c.Origin = record.OriginUnrecorded
		}
		s.noteCutLists(c)
		trace.Commits = append(trace.Commits, c)
	}
	trace.Notes = s.notes
	return trace
}

func (s *search) noteCutLists(c Commit) {
	for _, job := range c.Jobs {
		if c.Origin == record.OriginMixed && !listsAll(job) {
			s.notef("job %s doesn't list all its changes, so more of commit %.12s may be its work", job.JobID, c.ID)
		}
	}
}

func bySeq(a, b *record.Record) int {
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.JobID, b.JobID))
}
