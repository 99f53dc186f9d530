package api

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// The table's capacity, the KMS quota and the alarms belong to every org at once.
func TestACallerWithNoSecretCostsOneReadAtMost(t *testing.T) {
	var mu sync.Mutex
	calls := map[string][]intercept.Call{} // by request id
	aws := awstest.Start(t)
	s := start(t, func(c *server.Config) {
		c.Ring, c.WebhookKey = aws.Ring(), aws.WebhookKey()
		c.Table = intercept.Table(c.Table, func(ctx context.Context, call *intercept.Call) error {
			mu.Lock()
			calls[apigw.RequestID(ctx)] = append(calls[apigw.RequestID(ctx)], *call)
			mu.Unlock()
			return call.Do(ctx)
		})
	})
	admin := s.org("acme")
	// A function asks KMS for each of these once in its life.
	admin.hook().ping().is(http.StatusOK)
	admin.keys()
	aws.ResetCalls()

	key, invite, encode := recordtest.Key("stranger"), wire.InvitePrefix+strings.Repeat("0", 64), base64.StdEncoding.EncodeToString
	body := must(json.Marshal(wire.EnrolRequest{
		Invite: invite, PublicKey: encode(key[32:]), Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite))),
	}))
	reads := 0
	others := []string{"GET /", "GET /assets/app.js", "GET /nothing"}
	for _, route := range slices.Concat(api.Routes(), api.KeysRoutes(), api.WebhookRoutes(), others) {
		for _, org := range []string{"acme", "nobody"} {
			stranger := admin.as(wire.TokenPrefix + strings.Repeat("0", 64))
			a := stranger.do(strings.NewReplacer("{id}", "a", "{seq}", "1", "{org}", org).Replace(route), body, sha256Head, "sha256=00")
			mu.Lock()
			made := calls[a.header.Get("Apigw-Requestid")]
			mu.Unlock()
			reads += len(made)
			if len(made) > 1 || len(made) == 1 && len(made[0].Keys) != 1 {
				t.Errorf("%s made the calls %+v", route, made)
			}
		}
	}
	if reads == 0 || len(aws.Calls()) > 0 || strings.Contains(s.log.String(), `"level":"ERROR"`) {
		t.Errorf("%d reads, the KMS calls %v, and the log\n%s", reads, aws.Calls(), s.log)
	}
}
