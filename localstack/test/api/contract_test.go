package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/shared/wire"
)

func init() {
	decodeLines := func(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (any, error) {
		var values []any
		for line := range bytes.Lines(must(io.ReadAll(body))) {
			values = append(values, nil)
			if err := json.Unmarshal(line, &values[len(values)-1]); err != nil {
				return nil, err
			}
		}
		return values, nil
	}
	openapi3filter.RegisterBodyDecoder(wire.NDJSON, decodeLines)
}

// A contract is the OpenAPI description that a plane serves.
type contract struct {
	*openapi3.T
	// operations are keyed as the router's patterns are: "METHOD /path/{param}".
	operations map[string]*routers.Route

	mu        sync.Mutex
	exchanges []exchange
}

// An exchange is a request to one operation, and its answer.
type exchange struct {
	operation string
	request   *http.Request
	sent      []byte
	answer
}

func readContract(c client) *contract {
	doc := must(openapi3.NewLoader().LoadFromData(c.as("").get("/openapi.json").is(http.StatusOK).body))
	k := &contract{T: doc, operations: map[string]*routers.Route{}}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			k.operations[method+" "+path] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	return k
}

// scopes returns those of which an operation needs one; none when it needs no token.
func (k *contract) scopes(operation string) (scopes []string) {
	for _, requirement := range *k.operations[operation].Operation.Security {
		scopes = append(scopes, requirement["token"]...)
	}
	return scopes
}

// watch returns a URL that leads to the plane, and keeps the exchanges that pass through it.
func (k *contract) watch(t *testing.T, plane string) string {
	mux, proxy := http.NewServeMux(), proxytest.To(plane)
	for operation := range k.operations {
		mux.HandleFunc(operation, func(w http.ResponseWriter, r *http.Request) {
			sent, got := must(io.ReadAll(r.Body)), httptest.NewRecorder()
			r.Body = io.NopCloser(bytes.NewReader(sent))
			proxy.ServeHTTP(got, r)
			k.mu.Lock()
			answered := answer{t, got.Code, got.Header(), got.Body.Bytes()}
			k.exchanges = append(k.exchanges, exchange{operation, r.Clone(context.Background()), sent, answered})
			k.mu.Unlock()
			maps.Copy(w.Header(), got.Header())
			w.WriteHeader(got.Code)
			w.Write(got.Body.Bytes())
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

// seen returns the exchanges so far.
func (k *contract) seen() []exchange {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.exchanges)
}

// responseKey names the entry of an operation's responses that a status must match.
func (e exchange) responseKey() string {
	if e.status == http.StatusRequestHeaderFieldsTooLarge { // the gateway's own
		return "default"
	}
	return strconv.Itoa(e.status)
}

var everyAnswersHeaders = []string{"Apigw-Requestid", "Cache-Control", "Content-Length", "Content-Type", "Date", "X-Content-Type-Options"}

// check returns how an answer, or a request that succeeded, departs from the description.
func (k *contract) check(e exchange) error {
	route := k.operations[e.operation]
	documented := route.Operation.Responses.Value(e.responseKey())
	if documented == nil {
		return fmt.Errorf("the status %d is not described", e.status)
	}
	input := &openapi3filter.RequestValidationInput{
		Request: e.request.Clone(context.Background()), Route: route,
		PathParams: map[string]string{"id": e.request.PathValue("id"), "org": e.request.PathValue("org"), "seq": e.request.PathValue("seq")},
		Options:    &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	}
	input.Request.Body = io.NopCloser(bytes.NewReader(e.sent))
	errs := []error{openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: e.status, Header: e.header, Body: io.NopCloser(bytes.NewReader(e.body)),
	})}
	if e.status >= http.StatusBadRequest {
		return errs[0]
	}
	undescribed := e.header.Clone()
	for _, name := range slices.AppendSeq(slices.Clone(everyAnswersHeaders), maps.Keys(documented.Value.Headers)) {
		undescribed.Del(name)
	}
	if len(undescribed) > 0 {
		errs = append(errs, fmt.Errorf("these headers are not described: %v", undescribed))
	}
	return errors.Join(append(errs, openapi3filter.ValidateRequest(context.Background(), input))...)
}
