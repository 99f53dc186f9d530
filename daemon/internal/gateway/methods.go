package gateway

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/hook/approval"
)

type method struct {
	// A public method needs no token, and any other needs scope.
	public bool
	scope  Scope
	// waits marks a method that holds its request open.
	waits bool
	run   func(*Gateway, context.Context, caller, call) (any, error)
}

var methods = map[string]method{
	"device.pair.request":   {public: true, run: (*Gateway).requestPairing},
	"device.pair.collect":   {public: true, run: (*Gateway).collectToken},
	"integrity.status":      {scope: ScopeRead, run: (*Gateway).integrityStatus},
	"exec.approval.request": {scope: ScopeExec, waits: true, run: (*Gateway).askApproval},
	"exec.approval.list":    {scope: ScopeApprovals, run: (*Gateway).listApprovals},
	"exec.approval.approve": {scope: ScopeApprovals, run: decideApproval(true)},
	"exec.approval.deny":    {scope: ScopeApprovals, run: decideApproval(false)},
}

type pairing struct {
	Device
	Claim string `json:"claim,omitzero"`
	Token string `json:"token,omitzero"`
}

func (g *Gateway) requestPairing(_ context.Context, who caller, c call) (any, error) {
	var params struct {
		Name   string  `json:"name"`
		Scopes []Scope `json:"scopes"`
	}
	if err := c.decode(&params); err != nil {
		return nil, err
	}
	d, claim, err := g.devices.Request(who.event(""), params.Name, params.Scopes)
	return pairing{Device: d, Claim: claim}, err
}

func (g *Gateway) collectToken(_ context.Context, who caller, c call) (any, error) {
	var params struct {
		Claim string `json:"claim"`
	}
	if err := c.decode(&params); err != nil {
		return nil, err
	}
	if c.ID == nil {
		return nil, &rpcError{codeRequest, "a notification would lose the token"}
	}
	d, token, err := g.devices.Collect(who.event(""), params.Claim)
	return pairing{Device: d, Token: token}, err
}

func (g *Gateway) integrityStatus(_ context.Context, _ caller, c call) (any, error) {
	if err := c.decode(&struct{}{}); err != nil {
		return nil, err
	}
	return g.witnessed(g.monitor.fresh()), nil
}

// Each request to run a command is logged whole, so a device has an allowance of bytes.
const (
	askBurst     = 512 << 10
	askPerSecond = 512
	askOverhead  = 1 << 10
)

func (g *Gateway) askApproval(ctx context.Context, who caller, c call) (any, error) {
	var params struct {
		Command string `json:"command"`
		Dir     string `json:"cwd"`
		Timeout int32  `json:"timeout_ms"`
	}
	if err := c.decode(&params); err != nil {
		return nil, err
	}
	allowance, _ := g.allowances.LoadOrStore(who.device.ID, rate.NewLimiter(askPerSecond, askBurst))
	if !allowance.(*rate.Limiter).AllowN(time.Now(), askOverhead+min(len(params.Command)+len(params.Dir), 2*approval.MaxCommand)) {
		return nil, &rpcError{codeBusy, "this device asks too often; wait a minute"}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.running, cancel)()
	go every(ctx, g.poll, func() {
		if _, err := g.devices.Authenticate(who.token); err != nil {
			cancel()
		}
	})
	d, err := g.approvals.Ask(ctx, approval.Request{
		By: who.event(ScopeExec), Command: params.Command, Dir: params.Dir, Timeout: time.Duration(params.Timeout) * time.Millisecond,
	})
	if err == nil { // a device that was revoked while it waited gets nothing
		_, err = g.devices.Authenticate(who.token)
	}
	return d, err
}

func (g *Gateway) listApprovals(_ context.Context, _ caller, c call) (any, error) {
	if err := c.decode(&struct{}{}); err != nil {
		return nil, err
	}
	waiting, err := g.approvals.List()
	return map[string]any{"approvals": waiting}, err
}

func decideApproval(approve bool) func(*Gateway, context.Context, caller, call) (any, error) {
	return func(g *Gateway, _ context.Context, who caller, c call) (any, error) {
		var params struct {
			ID string `json:"id"`
		}
		if err := c.decode(&params); err != nil {
			return nil, err
		}
		_, err := g.approvals.Decide(who.event(ScopeApprovals), params.ID, approve)
		return approval.Decision{ID: params.ID, Approved: approve, Reason: approval.Answered, By: who.identity()}, err
	}
}
