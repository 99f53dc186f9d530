package views_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

var (
	epoch   = time.Date(2027, 1, 1, 20, 0, 0, 0, time.UTC)
	text    = record.Known[string]
	hostKey = recordtest.Key("host")
)

// A history is a made-up org's, whose records come late, out of order or not at all.
type history struct {
	*fleet
	*rand.Rand
	now   time.Time
	hosts []wire.Daemon
	repos []forgeRepo
	rules []string
	// drafts are not sealed yet, and docs are those that a report has read.
	drafts []ledger.Entry
	docs   []canon.Object
}

type forgeRepo struct {
	id   int64
	name string
	tip  record.Text
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{fleet: newFleet(t), Rand: rand.New(rand.NewPCG(seed, 0)), now: epoch}
	h.chains.Now = func() time.Time { return h.now }
	h.tenants.Now = h.chains.Now
	h.repos = []forgeRepo{{1, "github.com/acme/shop", h.commit()}, {2, "github.com/acme/web", h.commit()}}
	for _, fleet := range []string{"ci", "ci", "ci", "laptops"} {
		h.hosts = append(h.hosts, h.enrol(wire.InviteRequest{FleetID: fleet}))
	}
	return h
}

func (h *history) id() int64 {
	h.made++
	return int64(h.made)
}

func (h *history) commit() record.Text {
	return text(fmt.Sprintf("%016x%016x%08x", h.Uint64(), h.Uint64(), h.Uint32()))
}

func (h *history) at() record.Text    { return text(record.Timestamp(h.now)) }
func (h *history) percent(n int) bool { return h.IntN(100) < n }
func (h *history) host() wire.Daemon  { return h.hosts[h.IntN(len(h.hosts))] }

func (h *history) draft(e ledger.Entry, err error) {
	h.Helper()
	h.check(err)
	h.drafts = append(h.drafts, e)
}

func (h *history) attested(signed []byte, err error) {
	h.Helper()
	h.check(err)
	attestation, err := record.ParseAttestation(signed)
	h.check(err)
	h.draft(ledger.Execution(attestation), nil)
}

func (h *history) seal(entries ...ledger.Entry) {
	for _, result := range h.chains.Append(h.Context(), "acme", entries...) {
		h.check(result.Err)
	}
}

func (h *history) sealAll() {
	h.seal(h.drafts...)
	h.drafts = nil
}

// deliver seals most of the drafts, loses a few and keeps the rest for later. It calls between after each.
func (h *history) deliver(between func()) {
	h.drafts = slices.DeleteFunc(h.drafts, func(e ledger.Entry) bool {
		fate := h.IntN(100)
		if fate < 72 {
			h.seal(e)
			between()
		}
		return fate < 78
	})
	h.now = h.now.Add([]time.Duration{time.Second, 20 * time.Second, 20 * time.Minute, 5 * time.Hour}[h.IntN(4)])
}

func (h *history) forge(in *forgeRepo, f record.Forge) {
	f.Header = record.Header{Ver: record.VerForge, RecordID: fmt.Sprintf("frg_github.com_%d_%s_%d", in.id, f.Event, h.id()), OrgID: "acme"}
	f.Repo, f.RepoID, f.At = text(in.name), record.Known(in.id), h.at()
	h.draft(ledger.Forge(f))
}

func (h *history) push(in *forgeRepo, to record.Text) { h.pushAs(in, to, false) }

func (h *history) pushAs(in *forgeRepo, to record.Text, forced bool) {
	push := record.Push{Ref: text("refs/heads/main"), Before: in.tip, After: to, Forced: record.Known(forced), By: text("gh:merger")}
	in.tip = to
	h.forge(in, record.Forge{Event: record.EventPush, Push: record.Known(push)})
}

func (h *history) pull(in *forgeRepo) record.PullRequest {
	number := h.id()
	return record.PullRequest{
		Number: record.Known(number), URL: text(fmt.Sprintf("https://%s/pull/%d", in.name, number)), Head: h.commit(),
		Author: text("gh:author"), BaseRef: text("main"), ToDefault: record.Known(true), HeadRepo: text(in.name),
	}
}

func identity(host wire.Daemon) record.Identity {
	return record.Identity{Mode: text(record.ModeBYOC), DaemonID: text(host.ID), FleetID: text(host.FleetID)}
}

func (h *history) job(repo string, host wire.Daemon, suiteChanged bool) string {
	job := recordtest.Job("acme", fmt.Sprint("job-", h.id()))
	job.Subject.Repo, job.Execution.Identity = text(repo), identity(host)
	if suiteChanged {
		job.Verification.Suite = text(record.SuiteChanged)
	}
	h.attested(record.Attest(job, hostKey))
	return job.JobID
}

func (h *history) verdict(in *forgeRepo, pull record.PullRequest, host wire.Daemon, jobs ...string) record.Verdict {
	v := record.Verdict{
		Header: record.Header{RecordID: fmt.Sprintf("vdt_%s_%d", host.ID, h.id()), OrgID: "acme"},
		At:     h.at(), Repo: text(in.name), PRURL: pull.URL, Base: in.tip, Head: pull.Head, OK: record.Known(true), Jobs: record.Known(jobs),
	}
	v.Execution.Identity, v.Gate.Fleets = identity(host), record.Known([]string{host.FleetID})
	return v
}

func (h *history) merge(in *forgeRepo, pull record.PullRequest, commit record.Text) {
	merge := record.ForgeMerge{By: text("gh:merger"), Commit: commit}
	h.forge(in, record.Forge{Event: record.EventMerge, PullRequest: record.Known(pull), Merge: record.Known(merge)})
}

// plainMerge seals the merge of a pull request that the first host has passed.
func (h *history) plainMerge(in *forgeRepo) {
	h.now = h.now.Add(10 * time.Minute)
	pull, commit := h.pull(in), h.commit()
	h.attested(record.AttestVerdict(h.verdict(in, pull, h.hosts[0], "job-lost"), hostKey))
	h.merge(in, pull, commit)
	h.push(in, commit)
	h.sealAll()
}

// happen does one thing at random.
func (h *history) happen() {
	in := &h.repos[h.IntN(len(h.repos))]
	var err error
	switch n := h.IntN(100); {
	case n < 55:
		h.push(in, h.pullRequest(in, in.tip))
	case n < 67: // a merge queue pushes once for a group
		h.push(in, h.pullRequest(in, h.pullRequest(in, in.tip)))
	case n < 80:
		h.pushAs(in, h.commit(), n < 72)
	case n < 84:
		in.name = fmt.Sprint("github.com/acme/name", h.id())
	case n < 90:
		_, err = h.tenants.RevokeDaemon(h.Context(), "acme", h.host().ID, h.extent())
	case n < 94:
		_, err = h.tenants.RevokeInvite(h.Context(), "acme", h.host().InviteID, h.extent())
	case n < 97 && len(h.rules) > 0:
		_, err = h.tenants.RevokeTrust(h.Context(), "acme", h.rules[h.IntN(len(h.rules))])
	default:
		err = h.trust(in)
	}
	h.check(err)
}

func (h *history) extent() *wire.Revocation {
	length, err := h.chains.Length(h.Context(), "acme")
	h.check(err)
	return &[]wire.Revocation{{}, {Retired: true}, {FromSeq: 1 + h.Int64N(length)}}[h.IntN(3)]
}

// pullRequest drafts some of the records of one that is merged onto base, and returns its merge commit.
func (h *history) pullRequest(in *forgeRepo, base record.Text) record.Text {
	pull, commit := h.pull(in), h.commit()
	pull.ToDefault = record.Known(h.percent(95))
	var jobs []string
	for range h.IntN(3) {
		jobs = append(jobs, h.job([]string{in.name, in.name, in.name, "github.com/acme/web"}[h.IntN(4)], h.host(), h.percent(15)))
	}
	review := record.ForgeReview{
		ID: record.Known(h.id()), By: text("gh:reviewer"), Person: record.Known(true), Association: text("MEMBER"),
		Commit: pull.Head, At: h.at(),
	}
	for _, state := range []string{record.ReviewApproved, record.ReviewDismissed}[:[]int{0, 1, 1, 1, 2}[h.IntN(5)]] {
		review.State = state
		h.forge(in, record.Forge{Event: record.EventReview, PullRequest: record.Known(pull), Review: record.Known(review)})
	}
	for range h.IntN(3) {
		v := h.verdict(in, pull, h.host(), jobs[:h.IntN(len(jobs)+1)]...)
		v.OK, v.Base, v.Head = record.Known(h.percent(80)), base, []record.Text{pull.Head, pull.Head, commit, h.commit()}[h.IntN(4)]
		v.Commits = record.Known([]record.JudgedCommit{{Commit: base.String(), Origin: record.OriginAgent, Jobs: v.Jobs}})
		if h.percent(15) {
			v.Gate.Flags = record.Known([]string{"--allow-unsigned"})
		}
		h.attested(record.AttestVerdict(v, hostKey))
	}
	if h.percent(85) {
		h.merge(in, pull, commit)
	}
	for _, job := range jobs[:h.IntN(len(jobs)+1)] {
		h.link(in, pull, commit, job)
	}
	return commit
}

func (h *history) link(in *forgeRepo, pull record.PullRequest, commit record.Text, job string) {
	h.draft(ledger.Merge(record.Merge{
		Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID(job, in.id, pull.Number.Or(0)), OrgID: "acme"},
		JobID:  job, PRURL: pull.URL, RepoID: record.Known(in.id), MergedAt: h.at(), MergeCommit: commit, MergedHead: pull.Head,
		HeadMatches: record.Known(h.percent(70)),
		Reviews:     record.Known([]record.Review{{By: text("gh:reviewer"), Commit: pull.Head, At: h.at()}}),
	}, in.name))
}

// trust makes a rule that names the fleet "ci".
func (h *history) trust(in *forgeRepo) error {
	repo := in.name[len("github.com/"):]
	rule, err := h.tenants.CreateTrust(h.Context(), "acme", "", "github.com", wire.TrustRequest{
		Repo: repo, RepoID: in.id, FleetID: "ci", Workflow: repo + "/.github/workflows/gate.yml@refs/heads/main",
	})
	h.rules = append(h.rules, rule.ID)
	return err
}
