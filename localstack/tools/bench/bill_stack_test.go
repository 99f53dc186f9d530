package main

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/sweep"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/awsmodel"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/wire"
)

// A stack is the functions' handlers on modelled AWS. As on Lambda, an environment serves one request at a time.
type stack struct {
	*testing.T
	store *tabletest.Memory
	model *awsmodel.Model
	// table and ring are free and instant until startCharging.
	table table.Table
	ring  signer.Ring

	mu      sync.Mutex // guards idle and the tallies
	idle    []*environment
	sweeper *environment
}

type environment struct {
	logged             bytes.Buffer
	api, webhook, keys http.Handler
	tenants            *tenant.Store
	sweep              func(context.Context) (ledger.Report, error)
}

func newStack(t *testing.T) *stack {
	store := tabletest.NewMemory()
	s := &stack{T: t, store: store, table: store, ring: signer.Ring{Signer: signer.Local([32]byte{1})}}
	s.model, s.sweeper = awsmodel.New(store, awsmodel.Signature, 1), s.newEnvironment()
	return s
}

func (s *stack) startCharging() {
	s.table, s.ring = intercept.Table(s.store, s.model.Hook), intercept.Ring(s.ring, s.model.Hook)
	s.idle, s.sweeper = nil, s.newEnvironment()
}

func (s *stack) newEnvironment() *environment {
	e := &environment{}
	log := settings.Logger(&e.logged)
	chains := ledger.New(s.table, s.ring, log)
	e.tenants = tenant.New(s.table, chains)
	secrets, merges, indexes := e.tenants.WebhookSecrets(vault.Local([vault.KeySize]byte{1})), forge.NewMatcher(s.table, chains, log),
		views.New(s.table, chains)
	e.api = api.New(e.tenants, secrets, chains, merges, indexes, nil, log)
	e.webhook, e.keys = api.Webhook(forge.NewReceiver(secrets, merges).Receive, log), api.Keys(s.ring, log)
	e.sweep = func(ctx context.Context) (ledger.Report, error) {
		return sweep.Run(ctx, chains, merges, e.tenants, indexes)
	}
	return e
}

// A caller makes the requests of one piece of work.
type caller struct {
	*stack
	tally *tally
}

func (s *stack) begin(t *tally) caller {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Times++
	return caller{s, t}
}

// invoke charges for one run of a function with that much memory.
func (c caller) invoke(e *environment, gb float64, run func(context.Context)) {
	start := time.Now()
	run(awsmodel.Itemised(c.Context(), &c.tally.Usage))
	if bytes.Contains(e.logged.Bytes(), []byte(`"level":"`+slog.LevelError.String())) {
		c.Errorf("a function logged %s", &e.logged)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.Invocations++
	c.tally.GBSeconds += gb * (time.Since(start) + cpuTime).Seconds()
	c.tally.LogBytes += e.logged.Len() + platformLog
	e.logged.Reset()
}

func (s *stack) environment() *environment {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return s.newEnvironment()
	}
	e := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return e
}

// send returns the body of an answer that must be a success.
func (c caller) send(r *http.Request) []byte {
	e, answer := c.environment(), httptest.NewRecorder()
	handler, gb, decryptions := e.api, 1.0, 0
	switch r.URL.Path {
	case wire.KeysPath:
		handler, gb = e.keys, 0.25
	case wire.WebhookPath + teamOrg:
		handler, decryptions = e.webhook, 1 // at most: an environment may remember the secret
	}
	c.invoke(e, gb, func(ctx context.Context) { handler.ServeHTTP(answer, r.WithContext(ctx)) })
	if answer.Code/100 != 2 {
		c.Fatalf("%s %s: %d %s", r.Method, r.URL, answer.Code, answer.Body)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, e)
	c.tally.Requests++
	c.tally.Decryptions += decryptions
	c.tally.SentBytes += answer.Body.Len()
	return answer.Body.Bytes()
}

func (c caller) call(token, method, path, mediaType string, body []byte) []byte {
	r := httptest.NewRequestWithContext(c.Context(), method, "/api/v1/"+path, bytes.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", mediaType)
	return c.send(r)
}

func (c caller) get(token, path string) []byte { return c.call(token, http.MethodGet, path, "", nil) }

func (c caller) keySet() {
	c.send(httptest.NewRequestWithContext(c.Context(), http.MethodGet, wire.KeysPath, nil))
}

func post[T any](c caller, token, path string, in any) (out T) {
	check(json.Unmarshal(c.call(token, http.MethodPost, path, wire.JSON, must(json.Marshal(in))), &out))
	return out
}

func (s *stack) sweepEachMinute(t *tally, minutes int) {
	for range minutes {
		next := time.After(time.Minute)
		s.begin(t).invoke(s.sweeper, 0.5, func(ctx context.Context) { must(s.sweeper.sweep(ctx)) })
		<-next
	}
}

// storedBytes leaves out the items that expire. DynamoDB adds 100 bytes to each.
func (s *stack) storedBytes() (total int) {
	for _, item := range s.store.Dump() {
		if item.Expires.IsZero() {
			total += item.Size() + 100
		}
	}
	return total
}
