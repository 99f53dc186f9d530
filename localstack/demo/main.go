// Command demo stands in for GitHub in demo.sh: it reports to a webhook that a
// pull request was approved and then merged, signing with $WEBHOOK_SECRET.
//
//	demo WEBHOOK_URL PR_URL HEAD MERGE_COMMIT
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/countersign/countersign/localstack/internal/githubtest"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: demo WEBHOOK_URL PR_URL HEAD MERGE_COMMIT")
	}
	webhook := githubtest.Webhook{URL: os.Args[1], Secret: os.Getenv("WEBHOOK_SECRET")}
	ctx, pr, head := context.Background(), os.Args[2], os.Args[3]
	if err := webhook.Approve(ctx, pr, "reviewer", head); err != nil {
		log.Fatal(err)
	}
	if err := webhook.Merge(ctx, pr, "maintainer", head, os.Args[4]); err != nil {
		log.Fatal(err)
	}
	fmt.Println("The webhook accepted the approval and the merge.")
}
