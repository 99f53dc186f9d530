// Package apigw serves an [http.Handler] to API Gateway's HTTP API, payload version 2.0.
package apigw

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
)

const (
	// Timeout is how long API Gateway waits for an answer.
	Timeout = 30 * time.Second
	// margin is kept back from each deadline, so that a handler that runs out of time can still say so.
	margin = 2 * time.Second
	// maxText is the largest body sent as text. JSON escaping can multiply text
	// by six, where base64 adds a third, and Lambda carries 6 MB.
	maxText = 512 << 10
)

// A Func is a Lambda handler for HTTP API events.
type Func func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error)

// Handle returns h as a Lambda handler. The request's context ends shortly
// before the earlier of Lambda's deadline and the gateway's.
func Handle(h http.Handler) Func {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		if event.Version != "2.0" {
			return events.APIGatewayV2HTTPResponse{}, errors.New("not an HTTP API event of payload version 2.0; " +
				"set the integration's PayloadFormatVersion")
		}
		left := Timeout
		if deadline, ok := ctx.Deadline(); ok {
			left = min(left, time.Until(deadline))
		}
		ctx, cancel := context.WithTimeout(ctx, left-min(margin, left/4))
		defer cancel()

		w := &response{header: http.Header{}}
		h.ServeHTTP(w, request(ctx, event))
		return w.event(), nil
	}
}

type requestIDKey struct{}

// RequestID returns the gateway's id for the request that ctx belongs to, or "".
func RequestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

func request(ctx context.Context, event events.APIGatewayV2HTTPRequest) *http.Request {
	// The gateway has already decoded the path, so it must not be parsed again.
	path := event.RawPath
	if rest, ok := strings.CutPrefix(path+"/", "/"+event.RequestContext.Stage+"/"); ok && event.RequestContext.Stage != "$default" {
		path = "/" + strings.TrimSuffix(rest, "/")
	}
	// Repeated headers arrive joined by commas, and a comma may be part of a value: leave them whole.
	header := make(http.Header, len(event.Headers))
	for name, value := range event.Headers {
		header.Set(name, value)
	}
	if len(event.Cookies) > 0 {
		header.Set("Cookie", strings.Join(event.Cookies, "; "))
	}
	var body io.Reader = strings.NewReader(event.Body)
	length := int64(len(event.Body))
	if event.IsBase64Encoded {
		body, length = base64.NewDecoder(base64.StdEncoding, body), -1
	}
	r := &http.Request{
		Method: event.RequestContext.HTTP.Method,
		URL:    &url.URL{Path: path, RawQuery: event.RawQueryString},
		Proto:  "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Host: event.RequestContext.DomainName, RemoteAddr: event.RequestContext.HTTP.SourceIP,
		Body: io.NopCloser(body), ContentLength: length,
	}
	return r.WithContext(context.WithValue(ctx, requestIDKey{}, event.RequestContext.RequestID))
}

type response struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *response) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

func (w *response) event() events.APIGatewayV2HTTPResponse {
	out := events.APIGatewayV2HTTPResponse{StatusCode: cmp.Or(w.status, http.StatusOK), Headers: make(map[string]string, len(w.header))}
	for name, values := range w.header {
		if name == "Set-Cookie" {
			out.Cookies = values
		} else {
			out.Headers[name] = strings.Join(values, ", ")
		}
	}
	if body := w.body.Bytes(); len(body) <= maxText && utf8.Valid(body) {
		out.Body = string(body)
	} else {
		out.Body, out.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return out
}
