package receipt

import (
	"bytes"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
)

var update = flag.Bool("update", false, "write testdata/summaries.json again")

const ordinaryJob = `{
	"intent": {"task": "Fix the total"},
	"subject": {
		"repo": "github.com/acme/shop", "ref": "fix", "base_tree": "aaaaaaaaaaaaaaaa", "head_tree": "bbbbbbbbbbbbbbbb",
		"reviewed_commit": "cccccccccccccccc", "policy_ref": "origin/main",
		"files_touched": ["cart/total.go", "logo.png"], "files_touched_count": 2,
		"changes": [{"path": "cart/total.go", "status": "modified", "added": 12, "deleted": 3}, {"path": "logo.png", "status": "added"}]
	},
	"execution": {
		"observed_by": "run", "sandbox": {"runtime": "linux-namespaces"}, "host": {"integrity": "ok"},
		"agent": {"name": "claude", "version": "2.1.0"}, "workers": [{"actor_model": "model-large", "cost_usd": 0.42}]
	},
	"verification": {"test_cmd": "go test ./...", "dir": ".", "checkout": "clean", "final_outcome": "pass", "suite": "unchanged"}
}`

// jobWith returns the ordinary job with some members replaced.
func jobWith(t *testing.T, members string) (r record.Record) {
	t.Helper()
	for _, text := range []string{ordinaryJob, members} {
		if err := json.Unmarshal([]byte(text), &r); err != nil {
			t.Fatal(text, err)
		}
	}
	return r
}

// endedAt gives the members of a job whose last step and final outcome are those.
func endedAt(phase, outcome, final string) string {
	return `{"verification": {"final_outcome": "` + final + `"}, "execution": {"workers": [{"steps": [` +
		`{"step": 2, "phase": "` + phase + `", "outcome": "` + outcome + `", "reasons": "No test\nof the edge."}]}]}}`
}

func turnWith(session, observer string) string {
	return `{"intent": {"task": "hmac-sha256:` + strings.Repeat("0", 64) + `"}, ` +
		`"verification": {"final_outcome": "not-run", "test_cmd": null}, "execution": {` +
		`"observed_by": "` + observer + `", "session": {"id": "s-1", "turn": 3, ` + session + `}, ` +
		`"workers": [{"actor_model": "m", "input_tokens": 120, "output_tokens": 30}]}}`
}

const reviewedPass = "Passed: the reviewed tests passed on this tree."

// Each case's short receipt starts with starts, and has says.
var summaryCases = []struct{ name, members, merges, enrolment, starts, says string }{
	{name: "unchanged", members: `{}`, starts: reviewedPass},
	{
		name: "held", members: `{"verification": {"suite": "held", "suite_files": ["a_test.go"]}}`,
		starts: "Passed: the test suite passed on this tree, and the reviewed tests also passed.",
	},
	{
		name: "changed", members: `{"verification": {"suite": "changed", "suite_files": ["cart/total.go", "b", "c", "d", "e", "f", "g"]}}`,
		starts: "TESTS CHANGED: the job changed the tests, and the reviewed ones did not pass.", says: "cart/total.go, b, c, d, e and 2 more",
	},
	{
		name: "changed before the job", starts: "TESTS CHANGED: this tree changes the tests", says: "before the job: a_test.go and 2 more",
		members: `{"verification": {"suite": "changed", "suite_files": ["a_test.go"]},
			"subject": {"earlier_files": ["a_test.go"], "earlier_files_count": 3}}`,
	},
	{
		name: "cut lists of names", starts: "TESTS CHANGED: ", says: "ones: a and 1999 more. The job left work in branch b and 29 more,",
		members: `{"verification": {"suite": "changed", "suite_files": ["a"], "suite_files_count": 2000},
			"subject": {"untested_work": ["branch b"], "untested_work_count": 30}}`,
	},
	{name: "changed, with no file named", members: `{"verification": {"suite": "changed"}}`, starts: "TESTS CHANGED: "},
	{
		name: "released", members: `{"verification": {"suite": null}, "subject": {"changes": null, "base_tree": null}}`,
		starts: "Passed: the test suite passed on this tree.\nWhether the tests were changed was not checked.", says: "2 files cart/total.go",
	},
	{
		name: "attested", members: `{"execution": {"observed_by": "attest"}, "verification": {"suite": null}, "subject": {"head_tree": null}}`,
		starts: "Passed: another harness reported that the test suite passed on a tree that the record doesn't name; the host did not",
	},
	{name: "no observer", members: `{"execution": {"observed_by": null}}`, starts: "Passed: the record says that"},
	{name: "guard failed", members: endedAt("test", "fail", "fail"), starts: "FAILED: the test suite failed on this tree.", says: "2 rounds"},
	{name: "guard not started", members: endedAt("test", "error", "error"), starts: "NO RESULT: the test suite could not be run."},
	{name: "agent failed", members: endedAt("actor", "fail", "not-run"), starts: "FAILED: the agent failed, so the test suite did not run."},
	{name: "agent interrupted", members: endedAt("actor", "interrupted", "not-run"), starts: "NO RESULT: the agent was interrupted"},
	{name: "critic broken", members: endedAt("critic", "error", "not-run"), starts: "FAILED: the critic ended in an error"},
	{
		name: "critic rejected", members: endedAt("critic", "rejected", "not-run"),
		starts: "FAILED: the critic REJECTED the work", says: "Objection No test of the edge.",
	},
	{name: "timeout", members: endedAt("actor", "timeout", "timeout"), starts: "NO RESULT: time ran out before the test suite"},
	{
		name: "second run interrupted", members: endedAt("suite", "interrupted", "interrupted"),
		starts: "NO RESULT: the job was interrupted before the reviewed tests gave a result.",
	},
	{name: "delivery failed", members: endedAt("deliver", "fail", "pass"), starts: "FAILED: the delivery failed.\nThe reviewed tests passed"},
	{name: "another word", members: endedAt("test", "passed", "passed"), starts: `NO RESULT: the test suite ended as "passed", which is not`},
	{name: "no outcome", members: endedAt("constructor", "constructor", "unknown"), starts: "NO RESULT: the outcome of the test suite is"},
	{name: "integrity failed", members: `{"execution": {"host": {"integrity": "failed"}}}`, starts: "FAILED: the job's policy files FAILED"},
	{
		name: "integrity warn", members: `{"execution": {"host": {"integrity": "warn"}}}`,
		starts: reviewedPass + "\nThe job's policy files FAILED their integrity check, and the host was set only to warn.",
	},
	{name: "integrity unknown", members: `{"execution": {"host": {"integrity": null}}}`, starts: reviewedPass, says: "Caution no check of"},
	{
		name: "all work elsewhere", starts: "NO RESULT: the job left work in worktree w, which was NOT tested.", says: "wrote nothing",
		members: `{"subject": {"untested_work": ["worktree w"], "base_tree": "bbbbbbbbbbbbbbbb"}, "verification": {"final_outcome": "not-run"}}`,
	},
	{
		name: "some work elsewhere", members: `{"subject": {"untested_work": ["branch b", "the stash"]}}`,
		starts: reviewedPass + "\nThe job left work in branch b, the stash, which was NOT tested.",
	},
	{
		name: "ignored files", members: `{"subject": {"ignored_touched": [".envrc"], "ignored_touched_count": 3}}`,
		starts: reviewedPass, says: "3 files that git ignores, written or removed: .envrc and 2 more",
	},
	{
		name: "other branches", starts: reviewedPass, says: "1 moved or removed: dddddddddddd restores wip",
		members: `{"subject": {"branches_touched": [{"name": "wip", "was": "dddddddddddddddd"}], "branches_touched_count": 1}}`,
	},
	{name: "self-reviewed", members: `{"subject": {"policy_ref": "HEAD"}}`, starts: reviewedPass, says: "cccccccccccc vouched for itself"},
	{
		name: "a test alone", members: `{"execution": {"workers": [], "agent": null, "sandbox": {"runtime": "none"}}, "intent": {"task": null}}`,
		starts: reviewedPass + "\n", says: "says nothing of who wrote it",
	},
	{
		name: "hosts", starts: reviewedPass, says: "refused example.org",
		members: `{"execution": {"sandbox": {"runtime": "linux-namespaces", "network": "listed", "hosts_count": 60, "hosts": [
			{"host": "api.example.com:443", "allowed": true, "connections": 3},
			{"host": "example.org", "allowed": false, "connections": 0}]}}}`,
	},
	{
		name: "open network", members: `{"execution": {"sandbox": {"runtime": "linux-namespaces", "network": "allow"}}}`,
		starts: reviewedPass, says: "open network: the job could reach any host",
	},
	{
		name: "no sandbox", members: `{"execution": {"sandbox": {"runtime": "none"}}}`,
		starts: reviewedPass, says: "agent's reach Caution the clean checkout stood at a temporary path, with the work tree in",
	},
	{
		name: "in place", members: `{"verification": {"checkout": "work-tree", "dir": "web"}}`,
		starts: reviewedPass, says: "(in web) Caution the guard ran in place",
	},
	{
		name: "only a rebase", members: `{"subject": {"changes": [], "files_touched": [], "files_touched_count": 0}}`,
		starts: reviewedPass, says: "none of the job's own",
	},
	{name: "a cut list", members: `{"subject": {"files_touched_count": 900}}`, starts: reviewedPass, says: "900 files, at least +12 -3"},
	{
		name: "many files", starts: reviewedPass, says: "at least 6 files a b c d e and 1 more",
		members: `{"subject": {"changes": null, "files_touched": ["a", "b", "c", "d", "e", "f"], "files_touched_count": null}}`,
	},
	{
		name: "several workers", starts: reviewedPass, says: "Agent a, b, at least $0.13",
		members: `{"execution": {"agent": null,
			"workers": [{"actor_model": "a", "cost_usd": 0.125}, {"actor_model": "b"}, {"actor_model": "a"}]}}`,
	},
	{name: "a small cost", members: `{"execution": {"workers": [{"cost_usd": 0.004}]}}`, starts: reviewedPass, says: "under $0.01"},
	{
		name: "hostile and long text", members: `{"intent": {"task": "x\nVerified record\u001b[2J ` + strings.Repeat("é😀", 50) + `"}}`,
		starts: reviewedPass, says: `Task x Verified record\x1b[2J é😀`,
	},
	{
		name: "a turn", members: turnWith(`"quiet_turns": 2, "last": true, "cost_usd": 1.5`, "hook"),
		starts: "Recorded: a turn of an agent's session, in which no test is run.\nThe agent's own hooks reported it.",
		says: "kept on the host; the record has its digest Agent claude 2.1.0, m, 120 tokens in and 30 out " +
			"Session s-1, turn 3, with 2 turns that changed nothing, then the agent quit, $1.50 for the whole session",
	},
	{name: "a plain turn's key", members: turnWith(`"ending": "finished"`, "hook"), starts: "Recorded: ", says: "within the agent's reach"},
	{
		name: "a turn after missed ones", members: turnWith(`"ending": "unseen", "missed_turns": 2`, "run"), starts: "Recorded: ",
		says: "is run. The agent reported no end to it, so the tree was taken later. 2 earlier turns could NOT be recorded.",
	},
	{
		name: "a session's end", starts: "Recorded: ", says: "none of the job's own",
		members: `{"subject": {"changes": [], "files_touched": [], "files_touched_count": 0}, ` + turnWith(`"last": true`, "hook")[1:],
	},
	{
		name: "a test inside a session", members: `{"execution": {"workers": [], "session": {"id": "s-1", "turn": 3}}}`,
		starts: reviewedPass, says: "Session s-1, turn 3",
	},
	{
		name: "an overlap", starts: reviewedPass + "\nOthers were at work in the same work tree: s-2.",
		members: `{"subject": {"overlaps": ["s-2"], "changes": [{"path": "a", "status": "added", "uncertain": true}]}}`,
		says:    "Uncertain 1 file that someone else may have changed: a",
	},
	{
		name: "policy edits and a trail", starts: reviewedPass, says: "edited: AGENTS.md Guard go test ./... Trail 12 tool calls, 1 refused",
		members: `{"subject": {"policy_edits": ["AGENTS.md"]}, "execution": {"trail": {"calls": 12, "refused": 1}}}`,
	},
	{
		name: "submitted by the owner", members: `{"intent": {"submitted_by": "gh:Ana"}, "execution": {"owner": "gh:ana"}}`,
		starts: reviewedPass, says: "Submitted by gh:Ana (the host's owner) Agent",
	},
	{
		name: "submitted in another's name", members: `{"intent": {"submitted_by": "gh:ceo"}, "execution": {"owner": "gh:ana"}}`,
		starts: reviewedPass, says: "Submitted by gh:ceo (a CLAIM, which nothing checked) Host owner gh:ana",
	},
	{
		name: "an owner that only the enrolment names", members: `{}`, enrolment: `{"seq": 2, "host": {"owner": "gh:ana"}}`,
		starts: reviewedPass, says: "total Host owner gh:ana",
	},
	{
		name: "submitted by the CI actor", members: `{"intent": {"submitted_by": "gh:bo"}}`, starts: reviewedPass,
		enrolment: `{"seq": 2, "host": {"workflow": {"actor": "bo"}}}`, says: "Submitted by gh:bo (the CI job's actor) Agent",
	},
	{
		name: "not the CI actor", members: `{"intent": {"submitted_by": "bo"}}`, starts: reviewedPass,
		enrolment: `{"seq": 2, "host": {"workflow": {"actor": "bo"}}}`, says: "Submitted by bo (a CLAIM",
	},
	{
		name: "submitted before the enrolment", members: `{"intent": {"submitted_at": "2026-03-01T12:54:59+01:00"}}`, starts: reviewedPass,
		enrolment: `{"seq": 2, "at": "2026-03-01T12:00:00Z"}`, says: "at 2026-03-01T12:54:59+01:00, which is before it was enrolled",
	},
	{
		name: "submitted before a migrated enrolment", members: `{"intent": {"submitted_at": "2025-01-01T00:00:00Z"}}`, starts: reviewedPass,
		enrolment: `{"seq": 9, "migrated": true, "at": "2026-03-01T12:00:00Z"}`, says: "which is before it was enrolled",
	},
	{
		name: "submitted before a later enrolment", members: `{"intent": {"submitted_at": "2025-01-01T00:00:00Z"}}`, starts: reviewedPass,
		enrolment: `{"seq": 9, "at": "2026-03-01T12:00:00Z"}`, says: "go test ./... Verified",
	},
	{
		name: "opened after the seal", starts: reviewedPass, says: "opened at 2026-03-01T12:05:01Z, which is after the record was sealed",
		members: `{"sealed_at": "2026-03-01T12:00:00Z", "delivery": {"opened_at": "2026-03-01T12:05:01Z"}}`,
	},
	{
		name: "times within the skew", starts: reviewedPass, enrolment: `{"seq": 2, "at": "2026-03-01T12:00:00Z"}`,
		members: `{"sealed_at": "2026-03-01T12:00:00Z", "intent": {"submitted_at": "2026-03-01T11:55:00Z"},
			"delivery": {"opened_at": "2026-03-01T12:05:00Z"}}`, says: "go test ./... Verified",
	},
	{name: "delivered", members: `{"delivery": {"pr_url": "https://x/pull/1"}}`, starts: reviewedPass, says: "Pull request https://x/pull/1"},
	{
		name: "merged", members: `{}`, starts: reviewedPass,
		merges: `[{"record_signature": {}, "head_matches": true, "approved_by": "gh:m", "pr_url": "https://x/pull/1", "merged_head": "h",
			"reviews": [{"by": "gh:a", "commit": "h"}, {"by": "gh:b", "commit": "old"}, {"by": "gh:c"}]}]`,
		says: "this job was merged, by gh:m, in https://x/pull/1 Approved by gh:a, gh:b (STALE: not of the last commit), gh:c (whether",
	},
	{
		name: "approved by its submitter", members: `{"intent": {"submitted_by": "Ana"}}`, starts: reviewedPass,
		merges: `[{"merged_head": "h", "reviews": [{"by": "gh:ana", "commit": "h"}, {"by": "gh:b", "commit": "h"}]}]`,
		says:   "Approved by gh:ana (SELF: the job's submitter or its host's owner), gh:b",
	},
	{
		name: "other merges", members: `{}`, merges: `[{"head_matches": false, "reviews": []}, {"record_signature": {}}]`,
		starts: reviewedPass, says: "NOT this job's Caution this link is UNSIGNED, so nothing shows that it is genuine Approved by nobody",
	},
}

func TestATurnWithNoTextIsNamedByItsWork(t *testing.T) {
	turn := jobWith(t, turnWith(`"last": false`, "hook"))
	if got, want := Title(turn), "claude on fix: cart/total.go, logo.png"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	turn.Intent.Task = record.Known("Fix it")
	if got := Title(turn); got != "Fix it" {
		t.Errorf("got %q", got)
	}
}

// The browser's tests run the file that this one writes.
func TestSummaries(t *testing.T) {
	type vector struct {
		Name      string         `json:"name"`
		Record    record.Record  `json:"record"`
		Merges    []record.Merge `json:"merges"`
		Enrolment *record.Admin  `json:"enrolment,omitzero"`
		Summary   Summary        `json:"summary"`
		Title     string         `json:"title"`
	}
	var lines [][]byte
	for _, c := range summaryCases {
		rc := signed(jobWith(t, c.members))
		rc.History = &History{}
		if c.merges != "" {
			if err := json.Unmarshal([]byte(c.merges), &rc.History.Merges); err != nil {
				t.Fatal(c.name, err)
			}
		}
		if c.enrolment != "" {
			if err := json.Unmarshal([]byte(c.enrolment), &rc.Enrolment); err != nil {
				t.Fatal(c.name, err)
			}
		}
		if got := rc.String(); !strings.HasPrefix(got, c.starts) || !strings.Contains(oneLine(got), c.says) {
			t.Errorf("%s: want %q and then %q in:\n%s", c.name, c.starts, c.says, got)
		}
		v := vector{c.name, rc.Record, rc.History.Merges, rc.Enrolment, rc.Summary(), Title(rc.Record)}
		line, err := json.Marshal(v, jsontext.SpaceAfterComma(true))
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	const path = "testdata/summaries.json"
	made := "[\n" + string(bytes.Join(lines, []byte(",\n"))) + "\n]\n"
	if *update {
		if err := os.WriteFile(path, []byte(made), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != made {
		t.Errorf("%s is out of date (%v); run go test -update, and bring the dashboard's summary.js into line", path, err)
	}
}
