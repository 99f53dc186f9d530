package changes

import (
	"bufio"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// A Query selects changes from Since until just before Until, of one repository if Repo names it.
type Query struct {
	Since time.Time `json:"since"`
	// Until is zero for a period that runs to the chain's end.
	Until time.Time `json:"until,omitzero"`
	// Repo is host/owner/name or owner/name, by any name that the repository has had.
	Repo string `json:"repo,omitzero"`
}

func (q Query) overlaps(from, to time.Time) bool {
	return !to.Before(q.Since) && (q.Until.IsZero() || from.Before(q.Until))
}

// Holds reports whether a time lies in the period.
func (q Query) Holds(at time.Time) bool { return q.overlaps(at, at) }

// A Fold gathers the changes of a chain. It takes each verified record once, in any order.
type Fold struct {
	query Query
	store store
	repos map[int64]*repo
	// named has, by name in lower case, the repositories that have borne it, and verdicts when each fleet sealed one.
	named    map[string]Bearers
	verdicts map[string]map[record.Text][]Sealing
	// revokedInvites is set once an invite's revocation may have put its hosts in doubt.
	revokedInvites bool
}

// A Sealing is when a verdict was sealed.
type Sealing struct {
	Seq int64 `json:"seq"`
	At  int64 `json:"at"` // Unix milliseconds
}

// NewFold starts a report.
func NewFold(q Query, scratch Scratch) *Fold {
	return &Fold{
		query: q, store: store{scratch: scratch, out: bufio.NewWriterSize(scratch, 256<<10)},
		repos: map[int64]*repo{}, named: map[string]Bearers{}, verdicts: map[string]map[record.Text][]Sealing{},
	}
}

// The keys under which records are stored.
func jobKey(id string) string            { return "job " + id }
func verdictKey(headOrURL string) string { return "verdict " + strings.ToLower(headOrURL) }
func pullKey(kind string, id int64, number string) string {
	return fmt.Sprint(kind, " ", id, " ", number)
}

// HostKey is the one of [AdminKeys] that finds the links about a host.
func HostKey(id string) string { return "host " + id }

// InviteKey is the one that finds an invite's revocations.
func InviteKey(id string) string { return "invite " + id }

// Read decodes a record, and returns the function that adds it. Many goroutines may
// read at once, but those functions are to be called one at a time.
func (f *Fold) Read(doc canon.Object) (add func() error) {
	ver, _ := doc.Text("ver")
	keep, err := f.read(ver, doc)
	return func() error {
		if err != nil {
			return fmt.Errorf("the record at seq %s has a member of the wrong type: %.300w", doc.Get("seq"), err)
		}
		keep()
		return f.store.err
	}
}

func (f *Fold) read(ver string, doc canon.Object) (keep func(), err error) {
	text := record.Unsign(doc).Bytes()
	switch ver {
	case record.VerExecution:
		job, err := ReadJob(text)
		if err != nil {
			return nil, err
		}
		brief, err := json.Marshal(job)
		return func() { f.store.put(brief, jobKey(job.ID)) }, err
	case record.VerForge:
		return keeping(text, f.addEvent)
	case record.VerMerge:
		return keeping(text, f.addLink)
	case record.VerVerdict:
		return keeping(text, f.addVerdict)
	case record.VerAdmin:
		return keeping(text, f.addAdmin)
	}
	return func() {}, nil
}

func keeping[T any](text []byte, add func(*T, []byte)) (func(), error) {
	value, err := decode[T](text)
	return func() { add(value, text) }, err
}

func (f *Fold) addEvent(event *record.Forge, text []byte) {
	r := f.repo(event.RepoID, event.Repo, event.Seq)
	number := event.PullRequest.Or(record.PullRequest{}).Number.String()
	m, moves := MoveOf(event)
	switch event.Event {
	case record.EventReview:
		f.store.put(text, pullKey("review", r.id, number))
	case record.EventPush:
		r.pushes = append(r.pushes, m.brief(f.store.put(text)))
	case record.EventMerge:
		place := f.store.put(text, pullKey("merge", r.id, number))
		if moves {
			r.merges = append(r.merges, m.brief(place))
		}
	}
}

func (f *Fold) addLink(link *record.Merge, text []byte) {
	r := f.repo(link.RepoID, RepoOf(link.PRURL), link.Seq)
	number := strings.Clone(NumberOf(link)) // and not the whole id
	place := f.store.put(text, pullKey("link", r.id, number))
	if f.query.Holds(TimeOf(link.MergedAt, link.Header)) {
		r.links = append(r.links, linked{place, number})
	}
}

// NumberOf returns the number of a link's pull request, with which its id ends.
func NumberOf(link *record.Merge) string {
	return link.RecordID[strings.LastIndexByte(link.RecordID, '_')+1:]
}

func (f *Fold) addVerdict(v *record.Verdict, text []byte) {
	keys := VerdictKeys(v)
	if len(keys) == 0 {
		return
	}
	f.store.put(text, keys...)
	name := strings.ToLower(v.Repo.String())
	if f.verdicts[name] == nil {
		f.verdicts[name] = map[record.Text][]Sealing{}
	}
	fleet, sealed := v.Execution.FleetID, Sealing{v.Seq, TimeOf(record.Text{}, v.Header).UnixMilli()}
	f.verdicts[name][fleet] = append(f.verdicts[name][fleet], sealed)
}

func (f *Fold) addAdmin(link *record.Admin, text []byte) {
	if keys := AdminKeys(link); len(keys) > 0 {
		f.store.put(text, keys...)
	}
	f.revokedInvites = f.revokedInvites || revokesInvite(link)
	if rule, ok := link.Trust.Get(); ok {
		r := f.repo(rule.RepoID, rule.Repo, link.Seq)
		r.rules = bySeq(append(r.rules, link), func(a *record.Admin) int64 { return a.Seq })
	}
}
