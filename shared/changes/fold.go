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

func (q Query) holds(at time.Time) bool { return q.overlaps(at, at) }

// A Fold gathers the changes of a chain. It takes each verified record once, in any order.
type Fold struct {
	query Query
	store store
	repos map[int64]*repo
	// named has, by name in lower case, the repositories that have borne it, and verdicts when each fleet sealed one.
	named    map[string]map[int64]int64
	verdicts map[string]map[record.Text][]sealing
	// revokedInvites is set once an invite's revocation may have put its hosts in doubt.
	revokedInvites bool
}

type sealing struct {
	seq int64
	at  int64 // Unix milliseconds
}

// NewFold starts a report.
func NewFold(q Query, scratch Scratch) *Fold {
	return &Fold{
		query: q, store: store{scratch: scratch, out: bufio.NewWriterSize(scratch, 256<<10)},
		repos: map[int64]*repo{}, named: map[string]map[int64]int64{}, verdicts: map[string]map[record.Text][]sealing{},
	}
}

// The keys under which records are stored.
func jobKey(id string) string            { return "job " + id }
func hostKey(id string) string           { return "host " + id }
func inviteKey(id string) string         { return "invite " + id }
func verdictKey(headOrURL string) string { return "verdict " + strings.ToLower(headOrURL) }
func pullKey(kind string, id int64, number string) string {
	return fmt.Sprint(kind, " ", id, " ", number)
}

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
	r, at := f.repo(event.RepoID, event.Repo, event.Seq), timeOf(event.At, event.Header)
	pull, _ := event.PullRequest.Get()
	switch event.Event {
	case record.EventReview:
		f.store.put(text, pullKey("review", r.id, pull.Number.String()))
	case record.EventPush:
		p, _ := event.Push.Get()
		r.pushes = append(r.pushes, move{
			at: at.UnixMilli(), place: f.store.put(text), from: digestOf(p.Before.Or("")), to: digestOf(p.After.Or("")),
			by: person(p.By), forced: p.Forced.Or(false),
		})
	case record.EventMerge:
		m, _ := event.Merge.Get()
		place := f.store.put(text, pullKey("merge", r.id, pull.Number.String()))
		if pull.ToDefault.Or(true) {
			r.merges = append(r.merges, move{
				at: at.UnixMilli(), place: place, from: digestOf(pull.Head.Or("")), to: digestOf(m.Commit.Or("")), by: person(m.By),
			})
		}
	}
}

func person(who record.Text) uint32 { return uint32(digestOf(login(who.Or("")))) }

func (f *Fold) addLink(link *record.Merge, text []byte) {
	r := f.repo(link.RepoID, repoOf(link.PRURL), link.Seq)
	place := f.store.put(text, pullKey("link", r.id, numberOf(link)))
	if f.query.holds(timeOf(link.MergedAt, link.Header)) {
		r.links = append(r.links, place)
	}
}

// numberOf returns the number of a link's pull request, with which its id ends.
func numberOf(link *record.Merge) string {
	return link.RecordID[strings.LastIndexByte(link.RecordID, '_')+1:]
}

func (f *Fold) addVerdict(v *record.Verdict, text []byte) {
	if !inOwnFleets(v) {
		return
	}
	keys := []string{verdictKey(v.Head.String())}
	if url, ok := v.PRURL.Get(); ok {
		keys = append(keys, verdictKey(url))
	}
	f.store.put(text, keys...)
	name := strings.ToLower(v.Repo.String())
	if f.verdicts[name] == nil {
		f.verdicts[name] = map[record.Text][]sealing{}
	}
	fleet, sealed := v.Execution.FleetID, sealing{v.Seq, timeOf(record.Text{}, v.Header).UnixMilli()}
	f.verdicts[name][fleet] = append(f.verdicts[name][fleet], sealed)
}

func (f *Fold) addAdmin(link *record.Admin, text []byte) {
	if host, ok := link.Host.Get(); ok {
		f.store.put(text, hostKey(host.DaemonID))
	}
	if invite, ok := link.Invite.Get(); ok && link.Action == record.InviteRevoked && link.Revocation.IsKnown() {
		f.store.put(text, inviteKey(invite.ID))
		f.revokedInvites = true
	}
	if rule, ok := link.Trust.Get(); ok {
		r := f.repo(rule.RepoID, rule.Repo, link.Seq)
		r.rules = bySeq(append(r.rules, link), func(a *record.Admin) int64 { return a.Seq })
	}
}
