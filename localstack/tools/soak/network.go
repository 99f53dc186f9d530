package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/wire"
)

// A network is a proxy that stands between the control plane and all its callers.
type network struct {
	*httptest.Server
	proxy *httputil.ReverseProxy
	// A mishap waits for a post of attestations, a webhook or a read.
	attestations, webhooks, reads trap[mishap]
}

// A mishap gets a request in place of the control plane. The caller's connection is then cut.
type mishap func(w http.ResponseWriter, deliver delivery) (struck bool)

// A delivery sends a request on, and returns the answer.
type delivery func(context.Context) *httptest.ResponseRecorder

func newNetwork(p *plane) *network {
	n := &network{attestations: make(trap[mishap]), webhooks: make(trap[mishap]), reads: make(trap[mishap])}
	n.proxy = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// While it is down, its port may be anybody's. A request with no host goes nowhere.
			if running := p.process.Load(); running != nil {
				r.SetURL(running.url)
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			if path := resp.Request.URL.Path; strings.HasPrefix(path, wire.WebhookPath) && resp.StatusCode/100 == 4 {
				p.fail(fmt.Errorf("no fault explains that %s answered %s", path, resp.Status))
			}
			return nil
		},
		Transport:    &http.Transport{DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	n.Server = httptest.NewServer(n)
	return n
}

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t := n.reads
	if strings.HasPrefix(r.URL.Path, wire.WebhookPath) {
		t = n.webhooks
	} else if r.Method == http.MethodPost {
		t = n.attestations
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // its sender was killed
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s, caught := t.pass()
	if !caught {
		n.proxy.ServeHTTP(w, r)
		return
	}
	held := r.Clone(context.Background())
	s.struck <- s.fault(w, func(ctx context.Context) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		n.proxy.ServeHTTP(answer, held.WithContext(ctx))
		return answer
	})
	panic(http.ErrAbortHandler)
}

func succeeded(answer *httptest.ResponseRecorder) bool { return answer.Code/100 == 2 }

func dropRequest(http.ResponseWriter, delivery) bool { return true }

func dropResponse(_ http.ResponseWriter, deliver delivery) bool {
	return succeeded(deliver(context.Background()))
}

func cutResponse(w http.ResponseWriter, deliver delivery) bool {
	answer := deliver(context.Background())
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Next(answer.Body.Len() / 2))
	return http.NewResponseController(w).Flush() == nil && succeeded(answer)
}

// during strikes if do, called that long after the request went out, keeps it from being answered.
func during(delay time.Duration, do func()) mishap {
	return func(_ http.ResponseWriter, deliver delivery) bool {
		timer := time.AfterFunc(time.Hour, do)
		answer := deliver(httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{
			WroteHeaders: func() { timer.Reset(delay) },
		}))
		return !timer.Stop() && answer.Code == http.StatusBadGateway
	}
}
