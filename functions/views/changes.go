package views

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
)

// changesView keeps the report's rows. It holds the seqs of the records that bear on each change, and has
// [changes.Judge] decide it again whenever another comes.
var changesView = &view{name: "changes.1", fold: foldChanges}

// What one fold may do before it is unfinished.
const (
	maxJudged = 500
	maxWalked = 800
	// maxEdited leaves room in a commit for one more task.
	maxEdited = 70
)

// changeWork is what the record at Seq has left to do. It is stored only when that takes more than one commit.
type changeWork struct {
	Seq int64 `json:"seq"`
	// Moves have new neighbours, and Judge are the records of changes with new evidence.
	Moves []tracedMove `json:"moves,omitempty"`
	Judge []int64      `json:"judge,omitempty"`
	// Signers are hashes of the keys of new admin links. The rows after Walked are yet to be checked for them, or with AnySigner for any.
	// So they are for merges in Repos, which have come by verdicts under a new name.
	Repos     []int64  `json:"repos,omitempty"`
	Signers   []string `json:"signers,omitempty"`
	AnySigner bool     `json:"any_signer,omitzero"`
	Walked    string   `json:"walked,omitzero"`
}

func (w *changeWork) walking() bool { return len(w.Signers)+len(w.Repos) > 0 || w.AnySigner }

var changeWorkKey = key{"work", "-"}

// A changeFold is one fold's, or one reader's, access to the view. Its first error stays, and it then reads only zero values.
type changeFold struct {
	*state
	ctx context.Context //nolint:containedctx // [changes.Index] takes none
	err error
	// through is the last seq that counts.
	through int64
	records map[int64]*Record
	jobs    map[string]*Record
	work    changeWork
}

func newChangeFold(ctx context.Context, s *state, through int64) *changeFold {
	return &changeFold{state: s, ctx: ctx, through: through, records: map[int64]*Record{}, jobs: map[string]*Record{}}
}

func (f *changeFold) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// peek is [get], and amend is [edit], for a changeFold. Neither returns nil.
func peek[T any](f *changeFold, k key) *T {
	if f.err != nil {
		return new(T)
	}
	value, err := getOrZero[T](f.ctx, f.state, k)
	f.fail(err)
	return value
}

func amend[T any](f *changeFold, k key) *T {
	value := peek[T](f, k)
	f.values[k], f.edited[k] = value, true
	return value
}

func foldChanges(ctx context.Context, s *state, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	f := newChangeFold(ctx, s, records[len(records)-1].Seq)
	f.preload(records)
	left := peek[changeWork](f, changeWorkKey)
	if left.Seq != 0 && len(records) > 1 {
		return errUnfinished
	}
	if left.Seq != 0 {
		f.work = *left
		s.remove(changeWorkKey)
	} else {
		for i := range records {
			f.add(&records[i])
		}
	}
	finished := f.finish(len(records) == 1)
	if f.err != nil || finished {
		return f.err
	}
	f.work.Seq = f.through
	*amend[changeWork](f, changeWorkKey) = f.work
	return errUnfinished
}

// preload reads in one call most of the items that the records will be added to.
func (f *changeFold) preload(records []Record) {
	keys := []key{changeWorkKey}
	for i := range records {
		r := &records[i]
		f.records[r.Seq] = r
		if id, name, number := subjectOf(r); name != "" {
			keys = append(keys, changeRepoKey(id), repoNameKey(name), pullSeqsKey(id, number))
		}
		for _, sought := range indexKeys(r) {
			keys = append(keys, seqsKey(sought))
		}
		if r.Job != nil {
			f.jobs[r.Job.JobID] = r
			keys = append(keys, missingKey(nameHash(r.Job.JobID)))
		}
	}
	f.fail(f.load(f.ctx, keys...))
}

// subjectOf returns the repository and the pull request of a forge record, a merge link or a trust rule. Others have no name.
func subjectOf(r *Record) (id int64, name, number string) {
	var repoID record.Count
	var repo record.Text
	switch {
	case r.Forge != nil:
		repoID, repo, number = r.Forge.RepoID, r.Forge.Repo, r.Forge.PullRequest.Or(record.PullRequest{}).Number.String()
	case r.Merge != nil:
		repoID, repo, number = r.Merge.RepoID, changes.RepoOf(r.Merge.PRURL), changes.NumberOf(r.Merge)
	case r.Admin != nil && r.Admin.Trust.IsKnown():
		rule, _ := r.Admin.Trust.Get()
		repoID, repo = rule.RepoID, rule.Repo
	default:
		return 0, "", ""
	}
	return changes.RepoID(repoID, repo), strings.ToLower(repo.String()), number
}

func indexKeys(r *Record) []string {
	switch {
	case r.Verdict != nil:
		return changes.VerdictKeys(r.Verdict)
	case r.Admin != nil:
		return changes.AdminKeys(r.Admin)
	}
	return nil
}

// add notes where a record is, and what it leaves to do.
func (f *changeFold) add(r *Record) {
	id, name, number := subjectOf(r)
	if name != "" {
		f.addName(id, name, r.Seq)
	}
	switch {
	case r.Job != nil:
		f.addJob(r.Job.JobID)
	case r.Verdict != nil:
		// One that is sealed after a merge has no say in it, so no row changes.
		f.addVerdict(r)
	case r.Admin != nil:
		f.addAdmin(r, id)
	case r.Merge != nil, r.Forge != nil && r.Forge.Event != record.EventPush:
		f.addToPull(r, pullSeqsKey(id, number))
	}
	if r.Forge != nil {
		if move, ok := changes.MoveOf(r.Forge); ok {
			f.addMove(id, move)
		}
	}
	for _, sought := range indexKeys(r) {
		amend[seqList](f, seqsKey(sought)).add(r.Seq)
	}
}

func (f *changeFold) addName(id int64, name string, seq int64) {
	known := peek[repoName](f, repoNameKey(name))
	if _, seen := known.Bearers[id]; seen || len(known.Bearers) == maxNames {
		return
	}
	known = amend[repoName](f, repoNameKey(name))
	if known.Bearers == nil {
		known.Bearers = changes.Bearers{}
	}
	known.Bearers[id] = seq
	if repo := amend[changeRepo](f, changeRepoKey(id)); len(repo.Names) < maxNames {
		repo.Names = append(repo.Names, name)
	}
	for _, text := range changes.Spellings(name) {
		if spelling := amend[repoName](f, repoNameKey(text)); len(spelling.Spelt) < maxNames && !slices.Contains(spelling.Spelt, id) {
			spelling.Spelt = append(spelling.Spelt, id)
		}
	}
	f.claim(id, f.at(known.Unclaimed...))
	known.Unclaimed = nil
}

// claim gives a repository the verdicts that came before their name was seen to be its, and has its merges since judged again.
func (f *changeFold) claim(id int64, verdicts []*Record) {
	for _, r := range verdicts {
		f.noteGate(id, r)
	}
	if len(verdicts) == 0 || len(peek[changeRepo](f, changeRepoKey(id)).Names) == 1 {
		return
	}
	from := placeOf(verdicts[0].SealedAt.Add(-time.Minute), 0) // for the clocks' skew
	if f.work.walking() {
		from = min(from, f.work.Walked)
	}
	f.work.Repos, f.work.Walked = append(f.work.Repos, id), from
}

func (f *changeFold) addVerdict(r *Record) {
	if len(indexKeys(r)) == 0 {
		return
	}
	k := repoNameKey(r.Verdict.Repo.String())
	name := peek[repoName](f, k)
	if len(name.Bearers) == 0 && len(name.Unclaimed) < maxUnclaimed {
		amend[repoName](f, k).Unclaimed = append(name.Unclaimed, r.Seq)
	}
	for id := range name.Bearers {
		if name.Bearers.Bore(id, r.Seq) {
			f.noteGate(id, r)
		}
	}
}

// noteGate keeps the first verdict that shows the gate was on in a repository.
func (f *changeFold) noteGate(id int64, r *Record) {
	index := &changeIndex{changeFold: f, id: id}
	if first := index.FirstVerdict(); first != nil && first.Seq < r.Seq {
		return
	}
	if changes.Trusts(index.Rules(), r.Verdict.Execution.FleetID, r.Seq) {
		amend[changeRepo](f, changeRepoKey(id)).FirstVerdict = &changes.Sealing{Seq: r.Seq, At: r.SealedAt.UnixMilli()}
	}
}

func (f *changeFold) addJob(id string) {
	hash := nameHash(id)
	if waiting := (*peek[missingJobs](f, missingKey(hash)))[hash]; len(waiting) > 0 {
		f.work.Judge = append(f.work.Judge, waiting...)
		delete(*amend[missingJobs](f, missingKey(hash)), hash)
	}
}

func (f *changeFold) addToPull(r *Record, k key) {
	pull := amend[pullSeqs](f, k)
	switch {
	case r.Merge != nil:
		pull.Links.add(r.Seq)
		if pull.FirstLink == 0 {
			pull.FirstLink = r.Seq
		}
	case r.Forge.Event == record.EventMerge:
		pull.Merges.add(r.Seq)
	default:
		pull.Reviews.add(r.Seq)
	}
	f.work.Judge = append(f.work.Judge, pull.Merges...)
	if pull.FirstLink != 0 {
		f.work.Judge = append(f.work.Judge, pull.FirstLink)
	}
}

// addAdmin starts a walk of the rows where a link can bear on earlier records. An enrolment can't, unless it was migrated.
func (f *changeFold) addAdmin(r *Record, id int64) {
	link := r.Admin
	switch {
	case link.Trust.IsKnown():
		amend[changeRepo](f, changeRepoKey(id)).Rules.add(r.Seq)
	case link.Action == record.MigrationEnded:
		f.work.AnySigner, f.work.Walked = true, ""
	case link.Revocation.IsKnown() && !link.Migrated.Or(false) && !f.justRetires(link):
		for _, sought := range indexKeys(r) {
			f.work.Signers, f.work.Walked = append(f.work.Signers, nameHash(sought)), ""
		}
	}
}

// justRetires reports whether a revocation puts nothing in doubt, and follows none that it could take back.
func (f *changeFold) justRetires(link *record.Admin) bool {
	if !link.Revocation.Or(record.Revocation{}).Retired.Or(false) {
		return false
	}
	keys := changes.AdminKeys(link)
	if invite, ok := link.Host.Or(record.Enrolment{}).InviteID.Get(); ok {
		keys = append(keys, changes.InviteKey(invite))
	}
	earlier := (&changeIndex{changeFold: f}).Admin(keys)
	return !slices.ContainsFunc(earlier, func(a *record.Admin) bool { return a.Revocation.IsKnown() })
}

// finish does the work that is left, and reports whether it did all. With tight, it stops while its edits fit one commit.
func (f *changeFold) finish(tight bool) bool {
	w := &f.work
	slices.Sort(w.Judge)
	w.Judge = slices.Compact(w.Judge)
	for judged, walked := 0, 0; f.err == nil; {
		switch {
		case len(w.Moves)+len(w.Judge) == 0 && !w.walking():
			return true
		case tight && len(f.edited) > maxEdited, judged >= maxJudged, walked >= maxWalked:
			return false
		case len(w.Moves) > 0:
			f.settleMove(w.Moves[0])
			w.Moves = w.Moves[1:]
		case len(w.Judge) > 0:
			f.judge(w.Judge[0])
			w.Judge = w.Judge[1:]
			judged++
		default:
			walked += f.walk()
		}
	}
	return false
}

// walk looks through the next rows for those that new admin links or names bear on, and returns how many it read.
func (f *changeFold) walk() (read int) {
	const most = 400
	w := &f.work
	isNew := func(signer string) bool { return w.AnySigner || slices.Contains(w.Signers, signer) }
	f.fail(eachItem(f.ctx, f.state, rowsPart, w.Walked, "~", func(place string, row *changeRow) bool {
		renamed := row.Change.Kind == changes.KindMerge && slices.Contains(w.Repos, row.RepoID)
		if renamed || row.AnySigner || slices.ContainsFunc(row.Signers, isNew) {
			w.Judge = append(w.Judge, row.Change.Seq)
		}
		w.Walked = place
		read++
		return read < most
	}))
	if read < most {
		w.Signers, w.AnySigner, w.Repos = nil, false, nil
	}
	return read
}
