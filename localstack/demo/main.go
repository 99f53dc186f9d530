// Command demo stands in for GitHub in demo.sh. It reports to the webhook at $WEBHOOK_URL, signing with $WEBHOOK_SECRET.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/countersign/countersign/localstack/internal/githubtest"
)

const (
	usage = "usage: demo approve NUMBER HEAD | merge NUMBER HEAD BEFORE AFTER | push BEFORE AFTER"
	repo  = "https://example.com/acme/shop"
)

func main() {
	log.SetFlags(0)
	events := eventsOf(os.Args[1:])
	if events == nil {
		log.Fatal(usage)
	}
	webhook := githubtest.Webhook{URL: os.Getenv("WEBHOOK_URL"), Secret: os.Getenv("WEBHOOK_SECRET")}
	if err := webhook.Send(context.Background(), events...); err != nil {
		log.Fatal(err)
	}
	for _, event := range events {
		fmt.Printf("The webhook accepted a %s event.\n", event.Kind)
	}
}

func eventsOf(args []string) []githubtest.Event {
	pull := func() githubtest.Pull { return githubtest.Pull{URL: repo + "/pull/" + args[1], Head: args[2]} }
	push := func(before, after string) githubtest.Event {
		return githubtest.Push{Repo: repo, Before: before, After: after, By: "maintainer"}.Event()
	}
	switch {
	case len(args) == 3 && args[0] == "approve":
		return []githubtest.Event{pull().Reviewed(githubtest.Review{By: "reviewer"})}
	case len(args) == 5 && args[0] == "merge":
		return []githubtest.Event{pull().Merged(githubtest.Merge{By: "maintainer", Commit: args[4]}), push(args[3], args[4])}
	case len(args) == 3 && args[0] == "push":
		return []githubtest.Event{push(args[1], args[2])}
	}
	return nil
}
