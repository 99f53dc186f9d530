package transcript

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
)

func opened(ts *testscript.TestScript, args []string) {
	o := optionsOf(ts, args[2:])
	pull := o.pull(args[0], args[1])
	if before := o.take("before"); before != "" {
		o.send(pull.Synchronized(before))
		return
	}
	o.send(pull.Opened())
}

func approved(ts *testscript.TestScript, args []string) {
	o := optionsOf(ts, args[3:])
	o.send(o.pull(args[0], cmp.Or(o.take("head"), args[2])).Reviewed(githubtest.Review{
		By: args[1], Commit: args[2], State: o.take("state"), Association: o.take("association"), ID: o.number("id"), At: o.time(),
	}))
}

func merged(ts *testscript.TestScript, args []string) {
	o := optionsOf(ts, args[3:])
	o.send(o.pull(args[0], args[1]).Merged(githubtest.Merge{By: o.take("by"), Commit: args[2], At: o.time()}))
}

func pushed(ts *testscript.TestScript, args []string) {
	o := optionsOf(ts, args[3:])
	o.send(githubtest.Push{
		Repo: args[0], Before: args[1], After: args[2], Forced: o.take("forced") == "true", By: o.take("by"),
		Branch: o.take("branch"), RepoID: o.repoID(), At: o.time(),
	}.Event())
}

// eventOptions are the NAME=VALUE arguments of a command that sends one of GitHub's events.
type eventOptions struct {
	ts   *testscript.TestScript
	left map[string]string
}

func optionsOf(ts *testscript.TestScript, args []string) eventOptions {
	o := eventOptions{ts, map[string]string{}}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		o.left[name] = value
	}
	return o
}

func (o eventOptions) take(name string) string {
	defer delete(o.left, name)
	return o.left[name]
}

func (o eventOptions) number(name string) int64 {
	n, err := strconv.ParseInt(cmp.Or(o.take(name), "0"), 10, 64)
	o.ts.Check(err)
	return n
}

func (o eventOptions) time() time.Time {
	text := cmp.Or(o.take("at"), "0s")
	if offset, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(offset)
	}
	at, err := time.Parse(time.RFC3339, text)
	o.ts.Check(err)
	return at
}

func (o eventOptions) repoID() int64 {
	if was := o.take("was"); was != "" {
		return githubtest.RepoID(was)
	}
	return o.number("repo_id")
}

func (o eventOptions) pull(url, head string) githubtest.Pull {
	return githubtest.Pull{
		URL: url, Head: head, Author: o.take("author"), Branch: o.take("branch"), Base: o.take("base"), Fork: o.take("fork"),
		RepoID: o.repoID(),
	}
}

func (o eventOptions) send(e githubtest.Event) {
	file, times := o.take("file"), cmp.Or(o.take("times"), "1")
	n, err := strconv.Atoi(times)
	o.ts.Check(err)
	if len(o.left) > 0 {
		o.ts.Fatalf("this command has no such option: %v", o.left)
	}
	if file != "" {
		o.ts.Check(os.WriteFile(o.ts.MkAbs(file), e.Body, 0o600))
	}
	for range n {
		o.ts.Check(webhook(o.ts).Send(context.Background(), e))
	}
}

// webhook asks for acme's secret once, since asking again would change it.
func webhook(ts *testscript.TestScript) githubtest.Webhook {
	s, url := siteOf(ts), ts.Getenv("KIWI_API_URL")
	if s.webhookSecret == "" {
		api, err := client.New(url, s.adminToken)
		ts.Check(err)
		made, err := api.RotateWebhookSecret(context.Background())
		ts.Check(err)
		s.webhookSecret = made.Secret
	}
	return githubtest.Webhook{URL: url + "/api/v1/webhooks/github/acme", Secret: s.webhookSecret}
}

func runner(ts *testscript.TestScript, args []string) {
	s, claims := siteOf(ts), oidctest.Claims{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		claims[name] = value
	}
	home, err := os.MkdirTemp(ts.Getenv("HOME"), "runner")
	ts.Check(err)
	for _, v := range append(s.github.Job(claims), "KOLO_HOME="+home, "KIWI_TOKEN=", "ADMIN="+s.adminToken) {
		name, value, _ := strings.Cut(v, "=")
		ts.Setenv(name, value)
	}
}
