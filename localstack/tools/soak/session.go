package main

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/record"
)

// gateFleet is that of every host, so that each seals its verdicts.
const gateFleet = "ci"

// furnishSession takes a folder, its repository's name, the org and the fleet.
const furnishSession = `
git init -q -b main "$1"
cd "$1"
git config user.name soak
git config user.email soak@example.com
git remote add origin "https://$2"
echo "{org: '$3', guard: 'true', gate: {fleets: ['$4']}}" > .countersign.json5
git add -A
git commit -qm Start`

const turnsASession = 4

func (k *worker) sessionRepo() string { return fmt.Sprint("example.com/acme/session", k.number) }
func (k *worker) sessionDir() string  { return k.host.path(fmt.Sprint("session", k.number)) }

// turn plays one of a plain agent's. It writes a file of its own, by which its record is known.
func (k *worker) turn(ctx context.Context) error {
	if k.turns == 0 {
		cmd := k.host.command(ctx, "sh", "-ec", furnishSession, "sh", k.sessionDir(), k.sessionRepo(), k.host.org.name, gateFleet)
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	session, file := fmt.Sprint("soak-", k.number, "-", k.turns/turnsASession), fmt.Sprint("turn-", k.number, "-", k.turns)
	k.turns++
	k.receipts.sent(k.host.org, turnOf(file), "")
	began, err := k.hook(ctx, session, "UserPromptSubmit")
	if err != nil {
		return err
	}
	if err := os.WriteFile(k.sessionDir()+"/"+file, []byte(file+"\n"), 0o600); err != nil {
		return err
	}
	ended, err := k.hook(ctx, session, "Stop")
	if began && ended {
		k.receipts.promised(turnOf(file), asTurn)
	}
	if err == nil && k.turns%turnsASession == 0 {
		_, err = k.hook(ctx, session, "SessionEnd")
	}
	return err
}

// hook reports whether it ran to its end. It prints nothing, so that is all the promise that an agent gets.
func (k *worker) hook(ctx context.Context, session, event string) (finished bool, err error) {
	payload, err := json.Marshal(object{"hook_event_name": event, "session_id": session, "cwd": k.sessionDir(), "prompt": "Write a file"})
	if err != nil {
		return false, err
	}
	cmd := k.host.program(ctx, "countersign", "hook", "record", "claude")
	cmd.Dir, cmd.Stdin = k.sessionDir(), bytes.NewReader(payload)
	_, err = k.commands["hook"].run(cmd)
	return err == nil && cmd.ProcessState.Success(), err
}

// gate makes a pull request of a turn, has it judged, and merges it whatever the verdict.
func (k *worker) gate(ctx context.Context) error {
	if err := k.turn(ctx); err != nil {
		return err
	}
	const commit = `cd "$1"; git add -A; git commit -qm Work; git rev-parse HEAD`
	head, err := output(k.host.command(ctx, "sh", "-ec", commit, "sh", k.sessionDir()))
	if err != nil {
		return err
	}
	p := githubtest.Pull{URL: pull{repo: k.sessionRepo(), number: k.turns}.url(), Head: head}
	k.receipts.sent(k.host.org, verdictOf(p.URL), k.sessionRepo())
	cmd := k.host.with("KIWI_TOKEN="+k.host.org.readToken).program(ctx, "countersign",
		"check", "--json", "--report-only", "--pr", "HEAD~1..HEAD", "--pr-url", p.URL)
	cmd.Dir = k.sessionDir()
	out, err := k.commands["check"].run(cmd)
	if err != nil {
		return err
	}
	var printed struct {
		Verdict outcome `json:"verdict"`
	}
	// A check that a fault kept from its verdict prints none.
	if json.Unmarshal(out, &printed) == nil && printed.Verdict.State.isSafe() {
		k.receipts.promised(verdictOf(p.URL), asVerdict)
	}
	merge := eventOf(record.EventMerge, head)
	k.receipts.sent(k.host.org, merge, k.sessionRepo())
	if k.host.org.webhook.Send(ctx, p.Merged(githubtest.Merge{Commit: head})) == nil {
		k.receipts.promised(merge, asEvent)
	}
	return nil
}
