package views

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/wire"
)

// The items of the changes view. A place is a time and a seq, and a scope is a repository under one of its names.
//
//	part          sk       value
//	rows          place    changeRow
//	signs         place    gapSigns
//	days          day      changeTally of the org
//	days#scope    day      changeTally of the scope
//	moves#id      place    moveChunk: a repository's moves from that place on
//	repo          id       changeRepo
//	name          hash     repoName
//	pull#hash     -        pullSeqs
//	key#hash      -        seqList of the verdicts or admin links with one key
//	missing       digit    missingJobs
//	work          -        changeWork

const (
	rowsPart  = "rows"
	signsPart = "signs"
	daysPart  = "days"
)

func nameHash(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

const hourLayout, placeLayout = "20060102T15", "20060102T150405.000"

// placeOf sorts by time and then by seq. A time whose year in UTC has not four digits counts as the nearest that has.
func placeOf(at time.Time, seq int64) string {
	const first, last = -62167219200_000, 253402300799_999
	return fmt.Sprintf("%s-%016d", time.UnixMilli(min(max(at.UnixMilli(), first), last)).UTC().Format(placeLayout), seq)
}

func dayOfPlace(place string) string  { return place[:len("20060102")] }
func hourOfPlace(place string) string { return place[len("20060102T"):len("20060102T15")] }

// A changeRow is a change, as the report judges it.
type changeRow struct {
	Change changes.Change `json:"change"`
	RepoID int64          `json:"repo_id"`
	// Elsewhere are the other repositories of its jobs, and Concealed is the change for a token that doesn't cover them all.
	Elsewhere []string        `json:"elsewhere,omitempty"`
	Concealed *changes.Change `json:"concealed,omitzero"`
	// Signers are hashes of the keys under which admin links were sought. AnySigner stands for too many to list.
	Signers   []string `json:"signers,omitempty"`
	AnySigner bool     `json:"any_signer,omitzero"`
}

// maxElsewhere bounds a row. Past it, the row lists the repository "", which no limited token covers.
const maxElsewhere = 8

// rowOf judges a change. Each of the row's two forms fits in size.
func rowOf(evidence *changes.Evidence, size int) *changeRow {
	change, row := changes.Judge(*evidence), new(changeRow)
	foreign := func(job *changes.Job) bool { return !wire.Covers([]string{change.Repo.String()}, job.Repo.Or("")) }
	for _, job := range evidence.Jobs {
		if foreign(job) {
			row.Elsewhere = append(row.Elsewhere, job.Repo.Or(""))
		}
	}
	row.Elsewhere = slices.Compact(slices.Sorted(slices.Values(row.Elsewhere)))
	if len(row.Elsewhere) > maxElsewhere {
		row.Elsewhere = []string{""}
	}
	if len(row.Elsewhere) > 0 {
		row.Concealed = new(shortened(changes.Conceal(change, evidence.Jobs, foreign), size))
	}
	row.Change = shortened(change, size)
	return row
}

// seenWithin returns the change for a token that is limited to repos, if those are given.
func (r *changeRow) seenWithin(repos []string) changes.Change {
	if slices.ContainsFunc(r.Elsewhere, func(repo string) bool { return !wire.Covers(repos, repo) }) {
		return *r.Concealed
	}
	return r.Change
}

// A repoScope is a repository under one name, in lower case. A token's limit goes by names, and the report by repositories.
type repoScope struct {
	id   int64
	name string
}

func scopeOf(id int64, name string) repoScope { return repoScope{id, strings.ToLower(name)} }

func (s repoScope) part() string { return fmt.Sprint(daysPart, "#", s.id, "#", nameHash(s.name)) }

func (r *changeRow) scope() repoScope { return scopeOf(r.RepoID, r.Change.Repo.String()) }

// gapSigns are those that one move shows.
type gapSigns struct {
	RepoID int64 `json:"repo_id"`
	// Traced come of its neighbours, and Queued of a merge queue's verdict.
	Traced []changes.Sign `json:"traced,omitempty"`
	Queued []changes.Sign `json:"queued,omitempty"`
}

// A changeTally counts a day's changes by hour and by traits, so that any filter has exact totals.
type changeTally map[string]map[changeTraits]int

// changeTraits has a bit for all that a change can be counted or selected by, its time and repository aside.
type changeTraits uint32

const (
	isPush changeTraits = 1 << iota
	isApproved
	hasJobs
	firstException
)

func exceptionTrait(code string) changeTraits {
	return firstException << slices.Index(changes.Codes, code)
}

func traitsOf(c *changes.Change) (t changeTraits) {
	if c.Kind == changes.KindPush {
		t |= isPush
	}
	if len(c.Approvers) > 0 {
		t |= isApproved
	}
	if len(c.Jobs) > 0 {
		t |= hasJobs
	}
	for _, code := range c.Exceptions {
		t |= exceptionTrait(code)
	}
	return t
}

// addTo counts n changes with these traits.
func (t changeTraits) addTo(counts *wire.ChangeCounts, n int) {
	those := func(mask changeTraits) int { return n * int(min(t&mask, 1)) }
	counts.Changes += n
	counts.Merges += n - those(isPush)
	counts.Pushes += those(isPush)
	counts.Approved += those(isApproved)
	counts.WithJobs += those(hasJobs)
	counts.WithExceptions += those(^(firstException - 1))
	for i, code := range changes.Codes {
		if t&(firstException<<i) == 0 {
			continue
		}
		if counts.Exceptions == nil {
			counts.Exceptions = map[string]int{}
		}
		counts.Exceptions[code] += n
	}
}

// maxSeqs is how many records of one kind a pull request, a commit or a host keeps. The newest stay.
const maxSeqs = 1000

type seqList []int64

func (l *seqList) add(seq int64) { *l = append((*l)[max(0, len(*l)-maxSeqs+1):], seq) }

func seqsKey(sought string) key { return key{"key#" + nameHash(sought), "-"} }

type pullSeqs struct {
	Reviews seqList `json:"reviews,omitempty"`
	Links   seqList `json:"links,omitempty"`
	Merges  seqList `json:"merges,omitempty"`
	// FirstLink stands for the merge while no forge record tells of it.
	FirstLink int64 `json:"first_link,omitzero"`
}

func pullSeqsKey(id int64, number string) key {
	return key{"pull#" + nameHash(fmt.Sprint(id, " ", number)), "-"}
}

// maxUnclaimed is how many verdicts a name keeps while it is no repository's.
const maxUnclaimed = 100

// maxNames is how many names a repository keeps, and how many repositories a name.
const maxNames = 100

type changeRepo struct {
	Names        []string         `json:"names"`
	Rules        seqList          `json:"rules,omitempty"`
	FirstVerdict *changes.Sealing `json:"first_verdict,omitzero"`
	// Awaited is a [keptMove]'s, by seq, for the newest merges of which only links tell. Those are no moves.
	Awaited map[int64][]string `json:"awaited,omitempty"`
}

func changeRepoKey(id int64) key { return key{"repo", fmt.Sprint(id)} }

type repoName struct {
	Bearers changes.Bearers `json:"bearers,omitempty"`
	// Spelt are the repositories that a query finds by this text.
	Spelt []int64 `json:"spelt,omitempty"`
	// Unclaimed are the first verdicts that came before any repository was seen with this name.
	Unclaimed []int64 `json:"unclaimed,omitempty"`
}

func repoNameKey(name string) key { return key{"name", nameHash(strings.ToLower(name))} }

// missingJobs has, by the hash of a job's id, the changes that name it while the chain lacks it.
type missingJobs map[string][]int64

func missingKey(hash string) key { return key{"missing", hash[:1]} }
