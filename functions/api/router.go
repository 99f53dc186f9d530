package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

// A call is one request, and what its log line will say.
type call struct {
	*http.Request
	route string
	grant tenant.Grant
	// target is the token, invite or host that the call made or revoked.
	target string
	// delivery is GitHub's id for a webhook delivery.
	delivery string
	// fault is a failure on our side. It goes to the log and not to the caller.
	fault error
}

// A handler's error is a [*wire.Problem] for the caller, or else a fault.
type handler func(*call) (reply, error)

type route struct {
	pattern string
	handle  handler
}

func patterns(routes []route) []string {
	var all []string
	for _, r := range routes {
		all = append(all, r.pattern)
	}
	return all
}

// A router leaves only path matching to [http.ServeMux], whose own refusals and
// redirects are not problem documents.
type router struct {
	log *slog.Logger
	mux *http.ServeMux
}

func newRouter(log *slog.Logger, routes []route) *router {
	rt := &router{log, http.NewServeMux()}
	paths := map[string]map[string]route{}
	for _, r := range routes {
		method, pattern, _ := strings.Cut(r.pattern, " ")
		if paths[pattern] == nil {
			paths[pattern] = map[string]route{}
			rt.mux.Handle(pattern, rt.serve(byMethod(paths[pattern])))
		}
		paths[pattern][method] = r
	}
	rt.mux.Handle("/", rt.serve(noRoute))
	return rt
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p := r.URL.Path; !path.IsAbs(p) || path.Clean(p) != p {
		rt.serve(noRoute)(w, r)
		return
	}
	rt.mux.ServeHTTP(w, r)
}

func noRoute(*call) (reply, error) {
	return reply{}, wire.Problemf(http.StatusNotFound, wire.CodeNotFound,
		"no route has that path; routes start with /api/v1/, so check that KIWI_API_URL has no path or last slash of its own, "+
			"and that a webhook's URL ends in /api/v1/webhooks/github/ORG")
}

func byMethod(routes map[string]route) handler {
	return func(c *call) (reply, error) {
		if r, ok := routes[c.Method]; ok {
			c.route = r.pattern
			return r.handle(c)
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(routes)), ", ")
		problem := wire.Problemf(http.StatusMethodNotAllowed, wire.CodeMethod, "this path doesn't take that method; use %s", allowed)
		return problemReply(problem).with("Allow", allowed), nil
	}
}

func (rt *router) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start, c := time.Now(), &call{Request: r}
		answer := c.run(h)
		answer.write(w)
		rt.logCall(c, answer, time.Since(start))
	}
}

func (c *call) run(h handler) (answer reply) {
	defer func() {
		if value := recover(); value != nil {
			c.fault = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			answer = problemReply(wire.Problemf(http.StatusInternalServerError, wire.CodeInternal,
				"the control plane hit a bug; try again, and if it lasts tell its operator%s", reference(c.Context())))
		}
	}()
	answer, err := h(c)
	if err != nil {
		return problemReply(c.problem(err))
	}
	return answer
}

// problem returns what the caller may know of err.
func (c *call) problem(err error) *wire.Problem {
	if problem, ok := errors.AsType[*wire.Problem](err); ok {
		return problem
	}
	c.fault = err
	switch {
	case errors.Is(err, ledger.ErrKeyDropped), errors.Is(err, ledger.ErrRevoking), errors.Is(err, ledger.ErrNotEnrolled):
		// Their messages say what to do.
		return wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable, "%v", err)
	case errors.Is(err, ledger.ErrCannotSign):
		return wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable,
			"nothing was done: the control plane's signing key didn't answer, and only a revocation can do without it; "+
				"try again, and if it lasts tell its operator%s", reference(c.Context()))
	}
	return wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable,
		"the control plane's storage or signing key didn't answer; send the request again, and if it lasts tell its operator%s",
		reference(c.Context()))
}

func reference(ctx context.Context) string {
	if id := apigw.RequestID(ctx); id != "" {
		return " (request " + id + ")"
	}
	return ""
}

// logCall writes no text of the caller's unchecked: even a path can hold a token
// pasted in the wrong place.
func (rt *router) logCall(c *call, answer reply, took time.Duration) {
	attrs := append(make([]slog.Attr, 0, 11), slog.Int("status", answer.status), slog.Int64("duration_ms", took.Milliseconds()))
	for _, attr := range [...][2]string{
		{"route", c.route}, {"code", string(answer.code)}, {"request_id", apigw.RequestID(c.Context())},
		{"org", c.grant.Org}, {"token_id", c.grant.TokenID}, {"daemon_id", c.grant.Daemon.ID},
		{"target", c.target}, {"delivery", c.delivery},
	} {
		if attr[1] != "" {
			attrs = append(attrs, slog.String(attr[0], attr[1]))
		}
	}
	level := slog.LevelInfo
	if c.fault != nil {
		level, attrs = slog.LevelError, append(attrs, slog.String("error", c.fault.Error()))
	}
	rt.log.LogAttrs(c.Context(), level, "request", attrs...)
}
