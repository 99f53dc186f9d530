package mergegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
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

// A Job is one job's standing towards a commit. One that attests it is proven.
type Job struct {
	ID    string  `json:"job_id"`
	Seq   int64   `json:"seq,omitzero"`
	Hash  string  `json:"record_hash,omitzero"`
	PRURL string  `json:"pr_url,omitzero"`
	Unmet []Unmet `json:"unmet,omitzero"`
	// TestOnly is set when the job wrote nothing, and Notes say what else its pass doesn't show.
	TestOnly bool     `json:"test_only,omitzero"`
	Notes    []string `json:"notes,omitzero"`
	// Host is set for a job that is proven.
	Host *Host `json:"host,omitzero"`

	record *record.Record
	// untrusted are the conditions that its host fails, until [Verdict.add] has put them in Unmet.
	untrusted []Unmet
}

// A Verdict is what the records say of a commit.
type Verdict struct {
	git.Commit
	Status Status `json:"status"`
	// By and Job are set when it is attested, and Nearest when it is not.
	By      string `json:"by,omitzero"`
	Job     *Job   `json:"job,omitzero"`
	Nearest []Job  `json:"nearest,omitzero"`
	// Records are all those of its tree, and the contrary ones of the work that led to it.
	Records []Seen `json:"records,omitzero"`

	// cut is set when its history was too long to follow.
	cut bool
	// unpinned is a job that might attest it, under a key that the gate doesn't have.
	unpinned string
}

// A Gate judges commits.
type Gate struct {
	API     *client.Client
	History git.History // the zero value is the repository around the working folder
	Terms   Terms
	Org     string
	Keys    keyset.Set
	Hosts   keyset.Set // nil accepts any host that the control plane vouches for

	// The rest is of one check.
	target *Target
	asked  *lookups
}

// judgeCommit judges one commit by its tree.
func (g Gate) judgeCommit(ctx context.Context, c git.Commit) (Verdict, error) {
	s, err := g.target.open(ctx, c, c)
	if err != nil {
		return Verdict{}, err
	}
	defer s.close()
	v, err := g.byTree(ctx, c, s)
	if err == nil {
		err = g.contest(ctx, s, &v)
	}
	if err != nil || v.Status != NoRecord {
		return v, err
	}
	// The usual cause is a push after the job, so name the job that came before it.
	earlier, err := g.History.FirstParents(ctx, 1+lookBack, c.ID)
	if err != nil {
		return Verdict{}, err
	}
	for _, e := range earlier[1:] {
		before, err := g.byTree(ctx, e, nil)
		if err != nil {
			return Verdict{}, err
		}
		if job := before.Job; job != nil {
			job.Unmet = []Unmet{unmetf("tree", "it covers the earlier commit %.12s, and the tree has changed since; run a job on this one", e.ID)}
			v.Nearest = append(v.Nearest, *job)
			break
		}
	}
	return v, nil
}

// byTree finds the newest job that passed on c's tree. With no scope, it goes by the records alone.
func (g Gate) byTree(ctx context.Context, c git.Commit, s *scope) (Verdict, error) {
	v := Verdict{Commit: c, Status: NoRecord}
	try := func(jobID string) error {
		job, proven, err := g.prove(ctx, jobID)
		if err == nil && proven != nil {
			job.Unmet = g.Terms.unmet(&proven.Record, c.Tree)
		}
		if err == nil && len(job.Unmet) == 0 && s != nil {
			job.Unmet, err = g.Terms.unreviewed(ctx, s, &proven.Record)
		}
		if err == nil && len(job.Unmet) == 0 && s != nil && g.target.Range != "" {
			job.Unmet, err = s.rollback(ctx, proven)
		}
		if err == nil {
			v.add(job, ByTree, Unsatisfied)
		}
		return err
	}
	hints, err := g.ofTree(ctx, c.Tree)
	if err != nil {
		return v, err
	}

	// A bundle costs a request, so of the records that look as if they fail, only the nearest are fetched.
	var failing []Job
	for _, hint := range hints {
		if unmet := g.Terms.unmet(hint, c.Tree); len(unmet) > 0 {
			failing = nearest(append(failing, Job{ID: hint.JobID, Unmet: unmet}))
		} else if err := try(hint.JobID); err != nil || v.Status == Attested {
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

// contest lists the records that bear on the scope's work, and takes back v's pass if one of them stands.
func (g Gate) contest(ctx context.Context, s *scope, v *Verdict) error {
	// A pass of a pull request's head clears no failure of the tree that its merge made.
	var pass *record.Record
	if v.Job != nil && record.Is(v.Job.record.Subject.HeadTree, s.commit.Tree) {
		pass = v.Job.record
	}
	w, err := g.weigh(ctx, s, pass)
	if err == nil {
		err = g.labelDoubted(ctx, &w)
	}
	if err != nil {
		return err
	}
	v.cut = v.cut || w.cut
	for _, seen := range w.seen {
		if i := slices.IndexFunc(v.Records, func(have Seen) bool { return have.ID == seen.ID }); i < 0 {
			v.Records = append(v.Records, seen)
		} else if seen.Standing == Stands {
			v.Records[i] = seen
		}
	}
	if v.Status == Attested && len(w.against) > 0 {
		v.Status, v.By, v.Job = Unsatisfied, "", nil
	}
	for _, job := range w.against {
		i := slices.IndexFunc(v.Nearest, func(j Job) bool { return j.ID == job.ID })
		if i < 0 && (job.Unmet[0].Condition == "refused" || len(v.Nearest) < maxNearest) {
			v.Nearest = append(v.Nearest, job)
		} else if i >= 0 && job.Unmet[0].Condition == "refused" && !slices.Contains(v.Nearest[i].Unmet, job.Unmet[0]) {
			v.Nearest[i].Unmet = append(v.Nearest[i].Unmet, job.Unmet...)
		}
	}
	return nil
}

// add counts a job: it attests the commit, or else gives it the status otherwise.
func (v *Verdict) add(job Job, by string, otherwise Status) {
	job.Unmet, job.untrusted = slices.Concat(job.untrusted, job.Unmet), nil
	if v.unpinned == "" && slices.Contains(job.Unmet, unpinnedKey) {
		v.unpinned = job.ID
	}
	switch {
	case v.Status == Attested:
	case len(job.Unmet) == 0:
		v.Status, v.By, v.Job, v.Nearest = Attested, by, &job, nil
		v.Job.TestOnly, v.Job.Notes = job.record.WroteNothing(), notes(job.record)
	default:
		if v.Status != Changed {
			v.Status = otherwise
		}
		if !slices.ContainsFunc(v.Nearest, func(j Job) bool { return j.ID == job.ID && slices.Equal(j.Unmet, job.Unmet) }) {
			v.Nearest = nearest(append(v.Nearest, job))
		}
	}
}

// nearest puts turns last: a tree may have many, and they would hide why its test doesn't count.
func nearest(jobs []Job) []Job {
	distance := func(j Job) int {
		if slices.Contains(j.Unmet, untestedTurn) {
			return math.MaxInt
		}
		return len(j.Unmet)
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(distance(a), distance(b)) })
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
	_, proven, err := g.API.ProveJob(ctx, jobID, verify.Options{Keys: g.Keys, Org: g.Org, Hosts: g.Hosts, AllowDoubt: true})
	switch {
	case verify.RuleOf(err) == verify.RuleUnknownKey:
		return Job{ID: jobID, Unmet: []Unmet{unpinnedKey}}, nil, nil
	case verify.RuleOf(err) != "":
		return unproven("%v", err)
	case hasNoBundle(err):
		return unproven("it is listed, but has no bundle: %v", err)
	case err != nil:
		return Job{}, nil, err
	}
	return Job{
		ID: jobID, Seq: proven.Record.Seq, Hash: proven.Hashes[0], Host: hostOf(proven),
		record: &proven.Record, untrusted: g.Terms.untrusted(proven),
	}, proven, nil
}

// hasNoBundle tells the control plane's own "there is none" from a failure to answer.
func hasNoBundle(err error) bool {
	_, unreachable := errors.AsType[*client.Unreachable](err)
	status := client.Status(err)
	return !unreachable && (status == http.StatusNotFound || status == http.StatusConflict || errors.Is(err, client.ErrUnsealed))
}

// listed yields a listing's records, unverified, leaving out what doesn't read as a T.
func listed[T any](ctx context.Context, api *client.Client, filter client.Filter, limit int) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		n := 0
		for text, err := range api.List(ctx, filter) {
			var hint T
			n++
			if err == nil && n > limit {
				err = fmt.Errorf("the control plane lists more than %d records for %s, and any of them could speak against the commit",
					limit, cmp.Or(filter.Tree, filter.Commit, filter.Refused))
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
