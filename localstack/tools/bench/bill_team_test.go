package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

const (
	teamOrg = "acme"
	// pastTurns fill the page that a host lists in each check.
	pastTurns    = 25
	turnsAPull   = turnsADay / pullsADay
	hostsARepo   = 10
	commitsAPull = 3
)

// A team makes the requests that hosts, gates, GitHub and the dashboard do. The programs themselves can't run in virtual time.
type team struct {
	stack                *stack
	reader, runnerInvite string
	webhook              githubtest.Webhook
	engineers            []*engineer
}

type enrolled struct {
	wire.Daemon
	key ed25519.PrivateKey
}

type engineer struct {
	*team
	*rand.Rand
	host   enrolled
	number int
	repo   string
	// turns are the newest, and blobs has each file that they changed as it is now.
	turns []record.Record
	blobs map[string]record.Text
	// lastSeq is that of its newest turn, and held the size of its checkpoint.
	lastSeq, held int64
	made, sent    int
}

func newTeam(t *testing.T, hosts int) *team {
	tm := &team{stack: newStack(t)}
	c := tm.stack.begin(&tally{})
	admin := must(tm.stack.sweeper.tenants.CreateOrg(t.Context(), teamOrg)).Secret
	tm.reader = post[wire.Token](c, admin, "tokens", wire.TokenRequest{Scope: wire.ScopeRead}).Secret
	tm.webhook = githubtest.Webhook{URL: wire.WebhookPath + teamOrg}
	var secret wire.WebhookSecret
	check(json.Unmarshal(c.call(admin, http.MethodPost, "webhook-secret", "", nil), &secret))
	tm.webhook.Secret = secret.Secret
	runners := wire.InviteRequest{Mode: record.ModeBYOC, FleetID: "ci", Ephemeral: true, ExpiresIn: 24 * 60 * 60}
	tm.runnerInvite = post[wire.Invite](c, admin, "invites", runners).Secret
	for i := range hosts {
		e := &engineer{team: tm, Rand: rand.New(rand.NewPCG(2, uint64(i))), number: i, blobs: map[string]record.Text{}, held: 1}
		e.repo = fmt.Sprint("github.com/acme/service-", i/hostsARepo)
		terms := wire.InviteRequest{Mode: record.ModeBYOC, FleetID: "laptops", Owner: fmt.Sprint("gh:engineer-", i)}
		e.host = enrol(c, post[wire.Invite](c, admin, "invites", terms).Secret, fmt.Sprint("laptop-", i))
		var past [][]byte
		for range pastTurns {
			past = append(past, e.nextTurn())
		}
		attestAll(c, e.host, past...)
		tm.engineers = append(tm.engineers, e)
	}
	tm.stack.sweepEachMinute(&tally{}, 1)
	return tm
}

func enrol(c caller, invite, name string) enrolled {
	key := recordtest.Key(name)
	return enrolled{post[wire.Daemon](c, "", "daemons", wire.EnrolRequest{
		Invite: invite, Name: name, PublicKey: recordtest.Public(key).Base64(),
		Proof: base64.StdEncoding.EncodeToString(ed25519.Sign(key, wire.EnrolMessage(invite))),
	}), key}
}

func (h enrolled) identity() record.Identity {
	return record.Identity{FleetID: record.Known(h.FleetID), Mode: record.Known(h.Mode), DaemonID: record.Known(h.ID)}
}

// attestAll returns the seq of the last record.
func attestAll(c caller, h enrolled, signed ...[]byte) (seq int64) {
	for line := range bytes.Lines(c.call(h.Token, http.MethodPost, "attestations", wire.NDJSON, bytes.Join(signed, []byte("\n")))) {
		var result wire.Result
		if json.Unmarshal(line, &result) != nil || result.Status != http.StatusCreated {
			c.Fatalf("a record was not sealed: %s", line)
		}
		seq = result.Seq
	}
	return seq
}

func (e *engineer) hex(digits int) string {
	return fmt.Sprintf("%016x%016x%016x%016x", e.Uint64(), e.Uint64(), e.Uint64(), e.Uint64())[:digits]
}

func (e *engineer) object() record.Text       { return record.Known(e.hex(40)) }
func (e *engineer) digest() record.Text       { return record.Known("sha256:" + e.hex(64)) }
func (e *engineer) upTo(n int64) record.Count { return record.Known(1 + e.Int64N(n)) }
func now() record.Text                        { return record.Known(record.Timestamp(time.Now())) }

// nextTurn signs a plain session's turn, which starts where the last one ended.
func (e *engineer) nextTurn() []byte {
	text := record.Known[string]
	s := record.Subject{Repo: text(e.repo), Ref: text(fmt.Sprint("refs/heads/work-", e.number)), HeadTree: e.object(), Patch: e.digest()}
	s.BaseTree, s.BaseCommit, s.ReviewedCommit = e.object(), e.object(), e.object()
	if len(e.turns) > 0 {
		last := e.turns[len(e.turns)-1].Subject
		s.BaseTree, s.BaseCommit = last.HeadTree, last.HeadCommit
	}
	s.HeadCommit = s.BaseCommit
	if e.IntN(turnsAPull) < commitsAPull {
		s.HeadCommit = e.object()
	}
	var paths []string
	var changes []record.Change
	for _, file := range e.Perm(12)[:1+e.IntN(mostTurnFiles)] {
		path := fmt.Sprintf("internal/billing%d/invoice_export_%d.go", e.number, file)
		old := text(e.blobs[path].Or(e.hex(40)))
		e.blobs[path] = e.object()
		paths, changes = append(paths, path), append(changes, record.Change{
			Path: path, Status: record.StatusModified, Added: e.upTo(80), Deleted: e.upTo(30), OldBlob: old, Blob: e.blobs[path], Patch: e.digest(),
		})
	}
	s.FilesTouched, s.FilesTouchedCount, s.Changes = record.Known(paths), record.Known(int64(len(paths))), record.Known(changes)

	r := record.Record{Header: record.Header{OrgID: teamOrg}, JobID: "turn-" + e.hex(26), Subject: s}
	r.Intent = record.Intent{Task: e.digest(), Source: text("cli"), SubmittedBy: text(e.host.Owner), SubmittedAt: now()}
	r.Verification.FinalOutcome = text(record.OutcomeNotRun)
	r.Execution = record.Execution{
		Identity: e.host.identity(), Owner: text(e.host.Owner), ObservedBy: text(record.ObservedByHook),
		Sandbox: record.Sandbox{Runtime: text(record.RuntimeNone)},
		Host:    record.Host{Integrity: text(record.IntegrityOK), PolicyHash: e.digest()},
		Agent:   record.Known(record.Agent{Name: text("claude-code")}),
		Trail:   record.Known(record.Trail{Hash: e.digest(), Calls: e.upTo(40), Refused: record.Known[int64](0)}),
		Session: record.Known(record.Session{
			ID: text(fmt.Sprintf("%018d%018d", e.number, e.made/10)), Turn: record.Known(int64(1 + e.made%10)), Ending: text(record.TurnFinished),
		}),
		Workers: record.Known([]record.Worker{{
			WorkerID: text("w1"), ActorModel: text("claude-sonnet-4-5-20250929"), Provider: text("anthropic"),
			InputTokens: e.upTo(900_000), OutputTokens: e.upTo(30_000),
			Steps: record.Known([]record.Step{{Step: e.upTo(1), Phase: text(record.PhaseActor), Outcome: text(record.OutcomeProposed)}}),
		}}),
	}
	signed := must(record.Attest(r, e.host.key))
	e.turns = append(e.turns[max(0, len(e.turns)-turnsAPull+1):], r)
	e.made, e.sent = e.made+1, e.sent+len(signed)
	return signed
}

func (tm *team) turnBytes() int {
	var made, sent int
	for _, e := range tm.engineers {
		made, sent = made+e.made, sent+e.sent
	}
	return sent / made
}

func (e *engineer) turn(c caller) { e.lastSeq = attestAll(c, e.host, e.nextTurn()) }

// witness asks what a host's check does after one new record.
func (e *engineer) witness(c caller) {
	token := e.host.Token
	size := must(strconv.ParseInt(strings.Split(string(c.get(token, "checkpoint")), "\n")[1], 10, 64))
	c.get(token, fmt.Sprintf("consistency?from=%d&to=%d", e.held, size))
	c.get(token, "jobs/"+e.turns[len(e.turns)-1].JobID+"/record")
	c.get(token, fmt.Sprintf("inclusion?seq=%d&size=%d", e.lastSeq, size))
	c.get(token, fmt.Sprintf("records?order=desc&host=%s&limit=%d", e.host.ID, pastTurns))
	c.get(token, "whoami")
	e.held = size
}

// pullRequest has the newest turns tested, checked, approved and merged.
func (e *engineer) pullRequest(c caller) {
	test := e.turns[len(e.turns)-1]
	head := e.object()
	test.JobID, test.Intent.Task = "job_"+e.hex(20), record.Known("Test the work tree")
	test.Subject = record.Subject{
		Repo: test.Subject.Repo, Ref: test.Subject.Ref, BaseCommit: head, HeadCommit: head,
		BaseTree: test.Subject.HeadTree, HeadTree: test.Subject.HeadTree,
	}
	test.Execution.Session, test.Execution.ObservedBy = record.Fact[record.Session]{}, record.Known(record.ObservedByRun)
	test.Verification = record.Verification{
		TestCmd: record.Known("make test"), OutputHash: e.digest(), FinalOutcome: record.Known(record.OutcomePass),
	}
	attestAll(c, e.host, must(record.Attest(test, e.host.key)))

	repoURL := "https://" + e.repo
	pull := githubtest.Pull{URL: fmt.Sprint(repoURL, "/pull/", e.number*100_000+e.made), Head: head.String()}
	deliver := func(events ...githubtest.Event) {
		for _, event := range events {
			c.send(must(e.webhook.Request(c.Context(), event)))
		}
	}
	for range checksAPull {
		deliver(githubtest.Push{Repo: repoURL, Branch: "work", Before: e.hex(40), After: pull.Head}.Event(), pull.Synchronized(e.hex(40)))
		e.gate(c, pull, test)
	}
	merged := e.hex(40)
	deliver(pull.Reviewed(githubtest.Review{By: "reviewer"}), pull.Merged(githubtest.Merge{Commit: merged}),
		githubtest.Push{Repo: repoURL, Before: e.hex(40), After: merged}.Event())
}

// gate asks what `check --pr` does on a new runner: it finds the work, proves each job and seals a verdict.
func (e *engineer) gate(c caller, pull githubtest.Pull, test record.Record) {
	runner := enrol(c, e.runnerInvite, "runner-"+e.hex(12))
	c.keySet()
	c.get(e.reader, "whoami")
	c.get(e.reader, "repo-names?repo="+url.QueryEscape(e.repo))
	keys, jobs := []wire.Key{wire.CommitKey(pull.Head)}, []string{}
	for _, turn := range e.turns {
		jobs, keys = append(jobs, turn.JobID), append(keys, wire.TreeKey(turn.Subject.HeadTree.String()))
		for _, change := range turn.Subject.Changes.Or(nil) {
			keys = append(keys, wire.FileKey(change.Path, change.Blob.String()))
		}
	}
	for some := range slices.Chunk(keys, wire.MaxKeys) {
		post[wire.Found](c, e.reader, "records/find", wire.Find{Keys: some})
	}
	c.get(e.reader, "records?order=desc&pr="+url.QueryEscape(pull.URL))
	for _, job := range slices.Concat(jobs, []string{test.JobID}) {
		c.get(e.reader, "jobs/"+job+"/bundle?trust=true")
	}
	none := record.Known([]string{})
	v := record.Verdict{
		Header: record.Header{RecordID: "vdt_" + runner.ID + "_" + e.hex(26), OrgID: teamOrg},
		At:     now(), Repo: test.Subject.Repo, PRURL: record.Known(pull.URL), Base: e.object(), Head: test.Subject.HeadCommit,
		HeadTree: test.Subject.HeadTree, Patch: e.digest(), OK: record.Known(true),
		Gate:    record.GateTerms{Project: e.digest(), Test: record.Known(record.TestAgent), Fleets: record.Known([]string{"ci"}), Flags: none},
		Commits: record.Known([]record.JudgedCommit{{Commit: pull.Head, Origin: record.OriginAgent, Jobs: record.Known(jobs)}}),
		Jobs:    record.Known(jobs), Tests: record.Known([]string{test.JobID}), Problems: record.Known([]record.Problem{}), Approvers: none,
	}
	v.Execution.Identity = runner.identity()
	attestAll(c, runner, must(record.AttestVerdict(v, runner.key)))
}

// visit opens the overview, the jobs and the changes.
func (tm *team) visit(c caller) {
	c.keySet()
	for _, path := range []string{"whoami", "overview", "jobs?limit=50", "changes?limit=50"} {
		c.get(tm.reader, path)
	}
}

// wantAllFolded shows that the sample did the work that it is charged for.
func (tm *team) wantAllFolded(turns, pulls int) {
	var got wire.Overview
	c := tm.stack.begin(&tally{})
	check(json.Unmarshal(c.get(tm.reader, "overview"), &got))
	want := len(tm.engineers)*pastTurns + turns + pulls
	if got.Jobs.Jobs != want || got.Changes.Merges != pulls || got.Changes.WithJobs != pulls {
		c.Errorf("the overview has %d jobs and %+v, want %d jobs and %d merges", got.Jobs.Jobs, got.Changes, want, pulls)
	}
}
