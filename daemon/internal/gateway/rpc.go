package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
)

const maxBody = 1 << 20

// A caller is who sent a request. Its device is zero when no call needed a token.
type caller struct {
	from, token string
	device      Device
}

func (c caller) identity() string {
	if c.device.ID == "" {
		return ""
	}
	return c.device.Identity()
}

func (c caller) event(scope Scope) audit.Event {
	return audit.Event{Identity: c.identity(), Device: c.from, Scope: string(scope), Source: sourceHTTP}
}

func (g *Gateway) serveRPC(w http.ResponseWriter, r *http.Request) {
	// A web page can send other types without asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		reply(w, http.StatusUnsupportedMediaType, failure(nil, &rpcError{codeRequest, "send Content-Type: application/json"}))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		reply(w, http.StatusRequestEntityTooLarge, failure(nil, &rpcError{codeRequest, "the body is over 1 MiB"}))
		return
	} else if err != nil {
		reply(w, http.StatusBadRequest, failure(nil, &rpcError{codeRequest, "the body did not arrive whole"}))
		return
	}
	calls, batch, malformed := parse(body)
	if malformed != nil {
		reply(w, http.StatusOK, failure(nil, malformed))
		return
	}
	who := caller{from: remote(r)}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		who.token = strings.TrimSpace(token)
	}
	if status, refusal := g.admit(&who, calls); refusal != nil {
		answer := failure(nil, refusal)
		if !batch {
			answer.ID = calls[0].ID
		}
		reply(w, status, answer)
		return
	}

	// A call may wait for a person. reply sets the deadline for writing anew.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	var answers []response
	for _, c := range calls {
		if c.invalid {
			answers = append(answers, failure(c.ID, errNotACall))
			continue
		}
		answer := g.run(r.Context(), who, c, batch)
		if c.ID != nil {
			answers = append(answers, answer)
		}
	}
	switch {
	case len(answers) == 0:
		reply(w, http.StatusNoContent, nil)
	case batch:
		reply(w, http.StatusOK, answers)
	default:
		reply(w, http.StatusOK, answers[0])
	}
}

// admit checks every call before any runs, because a batch has one HTTP status.
func (g *Gateway) admit(who *caller, calls []call) (status int, _ *rpcError) {
	if !slices.ContainsFunc(calls, func(c call) bool { return !c.invalid && !methods[c.Method].public }) {
		return 0, nil
	}
	var err error
	who.device, err = g.devices.Authenticate(who.token)
	if errors.Is(err, errToken) {
		reason, message := "bad token", err.Error()
		if who.token == "" {
			reason, message = "no token", "send Authorization: Bearer TOKEN; device.pair.request asks for one"
		}
		g.tally.note(sighting{action: "http.401", outcome: audit.Denied, from: who.from, reason: reason})
		return http.StatusUnauthorized, &rpcError{codeUnauthorized, message}
	} else if err != nil {
		return http.StatusInternalServerError, g.explain(err)
	}
	g.tally.note(sighting{action: "device.token.use", outcome: audit.OK, identity: who.identity(), from: who.from})
	for _, c := range calls {
		if scope := methods[c.Method].scope; !c.invalid && scope != "" && !who.device.Has(scope) {
			g.tally.note(sighting{
				action: "http.403", outcome: audit.Denied, identity: who.identity(), from: who.from,
				scope: string(scope), method: c.Method, reason: "missing scope",
			})
			return http.StatusForbidden, &rpcError{codeForbidden, fmt.Sprintf("%s needs scope %s; pair again and ask for it", c.Method, scope)}
		}
	}
	return 0, nil
}

func (g *Gateway) run(ctx context.Context, who caller, c call, batch bool) response {
	answer := response{Version: "2.0", ID: c.ID}
	m, known := methods[c.Method]
	seen := sighting{action: "rpc.call", outcome: audit.OK, identity: who.identity(), from: who.from, scope: string(m.scope), method: c.Method}
	switch {
	case !known:
		seen.method, answer.Error = "unknown", &rpcError{codeMethod, "there is no such method"}
	case m.waits && (batch || c.ID == nil):
		answer.Error = &rpcError{codeRequest, c.Method + " waits for its answer, so send it alone and with an id"}
	default:
		if result, err := m.run(g, ctx, who, c); err != nil {
			answer.Error = g.explain(err)
		} else {
			answer.Result = result
		}
	}
	if answer.Error != nil {
		seen.outcome, seen.reason = audit.Failed, fmt.Sprint("error ", answer.Error.Code)
	}
	g.tally.note(seen)
	return answer
}

var errorCodes = map[error]int{
	errInvalidPairing: codeParams, approval.ErrInvalid: codeParams,
	errTooManyPairings: codeBusy, approval.ErrFull: codeBusy,
	errClaim: codeNotFound, approval.ErrNotPending: codeNotFound,
	errToken: codeUnauthorized, approval.ErrOwn: codeForbidden,
}

// explain tells a client what it did wrong. Other errors name paths, and go to the operator.
func (g *Gateway) explain(err error) *rpcError {
	if known, ok := errors.AsType[*rpcError](err); ok {
		return known
	}
	for kind, code := range errorCodes {
		if errors.Is(err, kind) {
			return &rpcError{code, err.Error()}
		}
	}
	g.warn(err)
	return &rpcError{codeInternal, "the gateway can't read or write its state; the cause is on its standard error"}
}
