package evidence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

// abbreviated is compiled where it is used, or every hook call would pay for it.
const abbreviated = `^[0-9a-fA-F]{4,64}$`

// IsURL tells a pull request's address from a job's id or a commit's.
func IsURL(s string) bool { return strings.Contains(s, "://") }

// Find returns the jobs that a job id, a commit or a pull request's URL stands for.
func (rd *Reader) Find(ctx context.Context, what string) ([]*Job, error) {
	if IsURL(what) {
		return rd.required(ctx, client.Filter{PR: search.PullURL(what)}, "that pull request")
	}
	named, err := rd.job(ctx, what)
	commit := strings.ToLower(what)
	switch {
	case err == nil && record.IsObjectID(commit):
		// A job that is named after a commit must not hide that commit's jobs.
		found, err := rd.Search(ctx, client.Filter{Commit: commit}, 0)
		return slices.Insert(slices.DeleteFunc(found, func(s *Job) bool { return s.Record.JobID == what }), 0, named), err
	case err == nil:
		return []*Job{named}, nil
	case !client.HasCode(err, wire.CodeNotFound):
		return nil, err
	case record.IsObjectID(commit):
	case regexp.MustCompile(abbreviated).MatchString(what):
		// Git prefers a branch or tag of that name.
		commit = LocalCommit(ctx, commit)
		if !strings.HasPrefix(commit, strings.ToLower(what)) {
			return nil, fmt.Errorf("%w\nIf %s is a commit, no repository here resolves it to just one; give its full id", err, what)
		}
	default:
		commit = LocalCommit(ctx, what)
		if commit == "" {
			return nil, err
		}
	}
	return rd.ofCommit(ctx, commit)
}

// ofCommit returns the jobs that name a commit or its tree, newest first. Work that was committed
// after its job is on record only by the tree, and a later job on the commit must not hide it.
func (rd *Reader) ofCommit(ctx context.Context, commit string) ([]*Job, error) {
	found, err := rd.Search(ctx, client.Filter{Commit: commit}, 0)
	if len(found) == 0 && err != nil {
		return nil, err
	}
	sought, byTree := "commit "+commit, len(found) == 0
	if tree := treeOf(ctx, commit, found); tree != "" {
		sought += " or its tree"
		more, treeErr := rd.Search(ctx, client.Filter{Tree: tree}, 0)
		err = errors.Join(err, treeErr)
		for _, s := range more {
			s.ByTree = byTree
			if !slices.ContainsFunc(found, func(have *Job) bool { return have.Record.JobID == s.Record.JobID }) {
				found = append(found, s)
			}
		}
	}
	if len(found) == 0 && err == nil {
		return nil, rd.nothingNames(sought)
	}
	slices.SortFunc(found, func(a, b *Job) int { return cmp.Compare(b.Record.Seq, a.Record.Seq) })
	return found, err
}

// treeOf returns a commit's tree, from the current repository or else from a job that ended at it, or "".
func treeOf(ctx context.Context, commit string, jobs []*Job) string {
	if local, err := (git.History{}).Commit(ctx, commit); err == nil {
		return local.Tree
	}
	for _, s := range jobs {
		if record.Is(s.Record.Subject.HeadCommit, commit) {
			return s.Record.Subject.HeadTree.Or("")
		}
	}
	return ""
}

// LocalCommit returns the commit that rev names in the current repository, or "".
func LocalCommit(ctx context.Context, rev string) string {
	id, _ := git.History{}.Resolve(ctx, rev)
	return id
}

func (rd *Reader) required(ctx context.Context, f client.Filter, name string) ([]*Job, error) {
	found, err := rd.Search(ctx, f, 0)
	if len(found) == 0 && err == nil {
		return nil, rd.nothingNames(name)
	}
	return found, err
}

func (rd *Reader) nothingNames(name string) error {
	return NotFound{&NoJobError{name, rd.hostID != ""}}
}

// Search returns the newest jobs that match f: at most limit, unless that is 0.
// The listing only proposes jobs. The match is made on what was verified.
func (rd *Reader) Search(ctx context.Context, f client.Filter, limit int) ([]*Job, error) {
	byMerge := f.Commit != "" || f.PR != ""
	var jobIDs []string
	seen, verdicts := map[string]bool{}, verdictSearch{filter: f}
	for stored, err := range rd.listing(ctx, f) {
		if err != nil {
			return nil, err
		}
		h := peek(stored)
		if h.Ver == record.VerMerge {
			rd.listedMerges[h.JobID] = append(rd.listedMerges[h.JobID], stored)
		}
		if byMerge && rd.hostID == "" { // a host's token can't read the other hosts' jobs that its verdicts name
			verdicts.see(h.Ver, stored)
		}
		proposed := h.Ver == record.VerExecution && jobMatches(f, h.Subject, h.Delivery) ||
			h.Ver == record.VerMerge && byMerge && mergeMatches(f, h.MergeCommit, h.PRURL)
		if !proposed || seen[h.JobID] || !record.ValidID(h.JobID) {
			continue
		}
		seen[h.JobID] = true
		jobIDs = append(jobIDs, h.JobID)
		if len(jobIDs) == limit {
			break
		}
	}
	judged, verdictErr := rd.jobsByVerdict(ctx, verdicts)
	for _, id := range judged {
		if !seen[id] {
			jobIDs, seen[id] = append(jobIDs, id), true
		}
	}
	found, err := rd.jobs(ctx, jobIDs)
	err = errors.Join(err, verdictErr)
	found = slices.DeleteFunc(found, func(s *Job) bool {
		matches := jobMatches(f, s.Record.Subject, s.Record.Delivery) || slices.ContainsFunc(s.History.Merges, func(m record.Merge) bool {
			return mergeMatches(f, m.MergeCommit, m.PRURL)
		})
		s.ByVerdict = !matches && slices.Contains(judged, s.Record.JobID)
		if !matches && !s.ByVerdict {
			err = errors.Join(err, notAskedFor(s))
		}
		return !matches && !s.ByVerdict
	})
	return found, err
}

// listing yields the records that match f, among those that the token reads.
func (rd *Reader) listing(ctx context.Context, f client.Filter) iter.Seq2[[]byte, error] {
	f.Host = rd.hostID
	return rd.api.List(ctx, f)
}

// A hint is what a listed job or merge says of itself, not verified.
type hint struct {
	Ver         string          `json:"ver"`
	JobID       string          `json:"job_id"`
	Subject     record.Subject  `json:"subject"`
	Delivery    record.Delivery `json:"delivery"`
	MergeCommit record.Text     `json:"merge_commit"`
	PRURL       record.Text     `json:"pr_url"`
}

func peek(stored []byte) (h hint) {
	if json.Unmarshal(stored, &h) != nil {
		return hint{}
	}
	return h
}

func jobMatches(f client.Filter, s record.Subject, d record.Delivery) bool {
	return f == client.Filter{} || sameName(s.Repo, f.Repo) || sameName(s.HeadCommit, f.Commit) ||
		sameName(s.HeadTree, f.Tree) || sameName(d.PRURL, f.PR)
}

func mergeMatches(f client.Filter, commit, url record.Text) bool {
	return sameName(commit, f.Commit) || sameName(url, f.PR)
}

func sameName(fact record.Text, want string) bool {
	return want != "" && fact.IsKnown() && record.SameName(fact.String(), want)
}
