package mergegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

const (
	maxListed  = 10_000 // records of one tree or commit, so that a listing must end
	maxNearest = 3
	lookBack   = 5 // earlier commits searched to explain a tree with no record
)

// A Status is the verdict on a commit. Only [Attested] passes.
type Status string

// The verdicts.
const (
	Attested    Status = "attested"
	Changed     Status = "changed"     // a job's pull request was merged with more than the job's work
	Unsatisfied Status = "unsatisfied" // it has records, and each fails a condition
	NoRecord    Status = "no-record"
)

// How a commit is attested.
const (
	ByTree   = "tree"
	ByMerge  = "merge-link"
	ByRebase = "rebase" // an earlier commit of a pull request whose last one has the link
)

// A Job is one job's standing towards a commit. Beyond its id, all of it is proven.
type Job struct {
	ID    string  `json:"job_id"`
	Seq   int64   `json:"seq,omitzero"`
	Hash  string  `json:"record_hash,omitzero"`
	PRURL string  `json:"pr_url,omitzero"`
	Unmet []Unmet `json:"unmet,omitzero"`
}

// A Verdict is what the records say of a commit.
type Verdict struct {
	git.Commit
	Status Status `json:"status"`
	// By and Job are set when it is attested, and Nearest when it is not.
	By      string `json:"by,omitzero"`
	Job     *Job   `json:"job,omitzero"`
	Nearest []Job  `json:"nearest,omitzero"`
}

// A Gate judges commits.
type Gate struct {
	API     *client.Client
	History git.History // the zero value is the repository around the working folder
	Terms   Terms
	Org     string
	Keys    keyset.Set
	Hosts   keyset.Set // nil accepts any host that the control plane vouches for
}

// judgeCommit judges one commit by its tree.
func (g Gate) judgeCommit(ctx context.Context, c git.Commit) (Verdict, error) {
	v, err := g.byTree(ctx, c)
	if err != nil || v.Status != NoRecord {
		return v, err
	}
	// The usual cause is a push after the job, so name the job that came before it.
	earlier, err := g.History.FirstParents(ctx, 1+lookBack, c.ID)
	if err != nil {
		return Verdict{}, err
	}
	for _, e := range earlier[1:] {
		before, err := g.byTree(ctx, e)
		if err != nil {
			return Verdict{}, err
		}
		if job := before.Job; job != nil {
			job.Unmet = []Unmet{unmetf("tree", "it covers the earlier commit %.12s, and the tree has changed since; run a job on this one", e.ID)}
			v.Nearest = []Job{*job}
			break
		}
	}
	return v, nil
}

func (g Gate) byTree(ctx context.Context, c git.Commit) (Verdict, error) {
	v := Verdict{Commit: c, Status: NoRecord}
	try := func(jobID string) error {
		job, proven, err := g.prove(ctx, jobID)
		if err != nil {
			return err
		}
		if proven != nil {
			job.Unmet = g.Terms.unmet(&proven.Record, c.Tree)
		}
		v.add(job, ByTree, Unsatisfied)
		return nil
	}

	// A bundle costs a request, so of the records that look as if they fail, only the nearest are fetched.
	var failing []Job
	for hint, err := range listed[record.Record](ctx, g.API, client.Filter{Tree: c.Tree}) {
		switch unmet := g.Terms.unmet(&hint, c.Tree); {
		case err != nil:
		case hint.Ver == record.VerMerge || !record.ValidID(hint.JobID):
		case len(unmet) > 0:
			failing = nearest(append(failing, Job{ID: hint.JobID, Unmet: unmet}))
		default:
			err = try(hint.JobID)
		}
		if err != nil || v.Status == Attested {
			return v, err
		}
	}
	for _, hint := range failing {
		if err := try(hint.ID); err != nil {
			return v, err
		}
	}
	return v, nil
}

// add counts a job: it attests the commit, or else gives it the status otherwise.
func (v *Verdict) add(job Job, by string, otherwise Status) {
	switch {
	case v.Status == Attested:
	case len(job.Unmet) == 0:
		v.Status, v.By, v.Job, v.Nearest = Attested, by, &job, nil
	default:
		if v.Status != Changed {
			v.Status = otherwise
		}
		if !slices.ContainsFunc(v.Nearest, func(j Job) bool { return j.ID == job.ID && slices.Equal(j.Unmet, job.Unmet) }) {
			v.Nearest = nearest(append(v.Nearest, job))
		}
	}
}

func nearest(jobs []Job) []Job {
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(len(a.Unmet), len(b.Unmet)) })
	return jobs[:min(len(jobs), maxNearest)]
}

// prove fetches and verifies a job's bundle. When it proves nothing, the Job says why.
func (g Gate) prove(ctx context.Context, jobID string) (Job, *verify.Proven, error) {
	unproven := func(format string, args ...any) (Job, *verify.Proven, error) {
		return Job{ID: jobID, Unmet: []Unmet{unmetf("proof", format, args...)}}, nil, nil
	}
	if !record.ValidID(g.Org) { // the verifier would take any org
		return Job{}, nil, errors.New("no org is pinned")
	}
	_, proven, err := g.API.ProveJob(ctx, jobID, verify.Options{Keys: g.Keys, Org: g.Org, Hosts: g.Hosts})
	switch {
	case verify.RuleOf(err) != "":
		return unproven("%v", err)
	case hasNoBundle(err):
		return unproven("it is listed, but has no bundle: %v", err)
	case err != nil:
		return Job{}, nil, err
	}
	return Job{ID: jobID, Seq: proven.Record.Seq, Hash: proven.Hashes[0]}, proven, nil
}

// hasNoBundle tells the control plane's own "there is none" from a failure to answer.
func hasNoBundle(err error) bool {
	_, unreachable := errors.AsType[*client.Unreachable](err)
	status := client.Status(err)
	return !unreachable && (status == http.StatusNotFound || status == http.StatusConflict || errors.Is(err, client.ErrUnsealed))
}

// listed yields a listing's records, unverified, leaving out what doesn't read as a T.
func listed[T any](ctx context.Context, api *client.Client, filter client.Filter) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		n := 0
		for text, err := range api.List(ctx, filter) {
			var hint T
			n++
			if err == nil && n > maxListed {
				err = fmt.Errorf("the control plane lists more than %d records for %s; run the job again, as the newest are read first",
					maxListed, cmp.Or(filter.Tree, filter.Commit))
			}
			if err != nil {
				yield(hint, err)
				return
			}
			if json.Unmarshal(text, &hint) == nil && !yield(hint, nil) {
				return
			}
		}
	}
}
