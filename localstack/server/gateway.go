package server

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/shared/wire"
)

// The limits of API Gateway and Lambda.
const (
	maxHead    = 10240   // the request line and headers
	maxPayload = 6 << 20 // an event, or its answer
)

// A gateway does what API Gateway does: it turns a request into an event,
// invokes a function with its JSON, and turns the answer into a response.
type gateway struct {
	api, keys, webhook lambda.Handler
	log                *slog.Logger
}

// unshared gives each invocation its own lambda.Handler. Invoke returns a buffer that
// is already back in its handler's pool, so concurrent calls would overwrite each other's answers.
type unshared struct{ function any }

func (u unshared) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return lambda.NewHandler(u.function).Invoke(ctx, payload)
}

func (g gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id := rand.Text()
	w.Header().Set("Apigw-Requestid", id)
	payload, problem := encodeEvent(r, id)
	if problem != nil {
		g.log.Info("request refused by the gateway", "status", problem.Status, "code", problem.Code, "request_id", id)
		api.WriteProblem(w, problem)
		return
	}
	function := g.api
	if r.URL.Path == wire.KeysPath {
		function = g.keys
	} else if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, wire.WebhookPath) {
		function = g.webhook
	}
	// A function runs on when its caller hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), apigw.Timeout)
	defer cancel()
	answer, err := function.Invoke(ctx, payload)
	if err == nil {
		err = relay(w, answer)
	}
	if err != nil {
		g.log.Error("the function failed", "request_id", id, "error", err)
		api.WriteProblem(w, wire.Problemf(http.StatusInternalServerError, wire.CodeInternal,
			"the function failed; see request %s in countersign-local's log", id))
	}
}

func encodeEvent(r *http.Request, id string) ([]byte, *wire.Problem) {
	event := newEvent(r, id)
	head := len(r.Method) + len(r.RequestURI) + len(r.Proto)
	for name, value := range event.Headers {
		head += len(name) + len(value)
	}
	if head > maxHead {
		return nil, wire.Problemf(http.StatusRequestHeaderFieldsTooLarge, wire.CodeTooLarge,
			"the URL and headers are over the gateway's limit of %d bytes; shorten them", maxHead)
	}
	tooLarge := func() *wire.Problem {
		return wire.Problemf(http.StatusRequestEntityTooLarge, wire.CodeTooLarge,
			"the request is over Lambda's limit of 6 MiB once encoded; send at most %d KiB in each", wire.MaxBody>>10)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxPayload+1))
	if err != nil {
		return nil, wire.Problemf(http.StatusBadRequest, wire.CodeMalformed, "the body could not be read to its end; send it again")
	}
	if len(body) > maxPayload {
		// A caller that is still sending would see a reset and not the answer.
		_, _ = io.CopyN(io.Discard, r.Body, 10*maxPayload)
		return nil, tooLarge()
	}
	media := event.Headers["content-type"]
	if len(body) == 0 || (strings.HasPrefix(media, wire.JSON) || strings.HasPrefix(media, "text/")) && utf8.Valid(body) {
		event.Body = string(body)
	} else {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	payload, err := json.Marshal(event, jsontext.AllowInvalidUTF8(true))
	if err != nil || len(payload) > maxPayload {
		return nil, tooLarge()
	}
	return payload, nil
}

func newEvent(r *http.Request, id string) events.APIGatewayV2HTTPRequest {
	now := time.Now().UTC()
	path, _, _ := strings.Cut(r.URL.Path, "?") // the gateway decodes the path first
	source, _, _ := net.SplitHostPort(r.RemoteAddr)
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: "$default", RawPath: path, RawQueryString: r.URL.RawQuery,
		Headers:               map[string]string{"host": r.Host},
		QueryStringParameters: map[string]string{},
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			RouteKey: "$default", Stage: "$default", APIID: "local", DomainName: r.Host, RequestID: id,
			Time: now.Format("02/Jan/2006:15:04:05 -0700"), TimeEpoch: now.UnixMilli(),
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{
				Method: r.Method, Path: path, Protocol: r.Proto, SourceIP: source, UserAgent: r.UserAgent(),
			},
		},
	}
	for name, values := range r.Header {
		if name == "Cookie" {
			event.Cookies = strings.Split(strings.Join(values, "; "), "; ")
		} else {
			event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
		}
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	return event
}

// relay sends a function's answer. After an error it has sent nothing.
func relay(w http.ResponseWriter, payload []byte) error {
	if len(payload) > maxPayload {
		return errors.New("its answer is over Lambda's limit of 6 MiB")
	}
	var answer events.APIGatewayV2HTTPResponse
	err := json.Unmarshal(payload, &answer)
	body := []byte(answer.Body)
	if err == nil && answer.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(answer.Body)
	}
	if err != nil {
		return err
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.Header()["Set-Cookie"] = answer.Cookies
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(answer.StatusCode)
	_, _ = w.Write(body) // a caller that has gone can't be told
	return nil
}
