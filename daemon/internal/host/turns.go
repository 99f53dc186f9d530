package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/session"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// The audit events of a session.
const (
	actionTurn       = "turn.end"
	actionTurnFailed = "turn.failure"
)

const (
	// settleLock is held while turns are made into records, and settleWait bounds that.
	settleLock = "turns"
	settleWait = 10 * time.Minute
)

// silentHost is the host of a hook, which may print nothing. It is nil unless it may be enrolled.
func silentHost() *Host {
	home, err := state.Locate()
	if err != nil || !home.HasSecrets() {
		return nil
	}
	return &Host{Home: home, Notef: func(string, ...any) {}}
}

// observePlain takes in an event of an agent that a person started themselves.
func observePlain(ctx context.Context, e agent.Event) {
	h := silentHost()
	if h == nil {
		return
	}
	if e.Cwd == "" {
		e.Cwd, _ = os.Getwd()
	}
	if h.observe(ctx, session.Recorder{Home: h.Home}, e) || h.isBehind(e.Kind) {
		h.logTurnFailure(e.Agent, h.detach())
	}
}

// isBehind reports whether earlier events left work undone. Tool calls are many, so they look for less.
func (h *Host) isBehind(kind agent.EventKind) bool {
	if kind == agent.ToolStarted {
		return false
	}
	backlog := session.BacklogOf(h.Home)
	if kind == agent.ToolEnded || backlog.Gone {
		return backlog.Gone
	}
	spooled, _ := h.outbox().Waiting()
	return backlog.Ended || len(spooled) > 0
}

// observe takes in an event, puts a failure in the audit log, and reports whether there are turns to settle.
func (h *Host) observe(ctx context.Context, r session.Recorder, e agent.Event) (due bool) {
	defer func() { // a crash would exit with 2, which an agent takes for an instruction
		if p := recover(); p != nil {
			h.loseEvent(r, e.Agent, e.Cwd, fmt.Errorf("internal error: %v", p))
		}
	}()
	due, err := r.Observe(ctx, e)
	h.logTurnFailure(e.Agent, err)
	return due
}

func (h *Host) loseEvent(r session.Recorder, agentName, dir string, why error) {
	r.Miss(dir)
	h.logTurnFailure(agentName, why)
}

// logTurnFailure does nothing if err is nil. If the log can't be written either, there is nowhere left to tell.
func (h *Host) logTurnFailure(agentName string, err error) {
	if err == nil {
		return
	}
	detail := map[string]any{"error": err.Error()}
	if agentName != "" {
		detail["agent"] = record.Clip(agentName, record.MaxName)
	}
	if failure, ok := errors.AsType[*session.Failure](err); ok {
		detail["session"], detail["turn"] = failure.Session, failure.Turn
	}
	e := operator()
	e.Action, e.Outcome, e.Detail = actionTurnFailed, audit.Failed, detail
	_, _ = h.AuditLog().Append(e)
}

// SettleTurns signs and spools the records of all turns that have ended, sends them, and returns what became of them.
func (h *Host) SettleTurns(ctx context.Context) ([]outbox.Outcome, error) {
	release := h.holdKey()
	spooled, unsettled := h.spoolTurns(ctx)
	release()
	if len(spooled) == 0 && len(h.spooledBesides(nil)) == 0 {
		return nil, unsettled
	}
	to, err := h.enrolledRemote()
	if to == nil {
		return nil, errors.Join(unsettled, err)
	}
	outcomes, err := h.send(ctx, to, spooled...)
	return outcomes, errors.Join(unsettled, err)
}

// spoolTurns is the part of [Host.SettleTurns] that needs no network. It returns the ids of the new records.
// The caller holds the key.
func (h *Host) spoolTurns(ctx context.Context) ([]string, error) {
	if backlog := session.BacklogOf(h.Home); !backlog.Ended && !backlog.Gone {
		return nil, nil
	}
	unlock, err := h.Home.Lock(settleLock)
	if err != nil {
		h.logTurnFailure("", err)
		return nil, err
	}
	defer unlock()
	return h.spoolTurnsLocked(ctx)
}

func (h *Host) spoolTurnsLocked(ctx context.Context) (spooled []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	err = session.Settle(ctx, h.Home, func(at session.Setting, r record.Record) error {
		err := h.keepTurn(ctx, at, r)
		if err == nil {
			spooled = append(spooled, r.JobID)
		}
		return err
	})
	if !errors.Is(ctx.Err(), context.Canceled) { // whoever stopped it settles again
		h.logTurnFailure("", err)
	}
	return spooled, err
}

// keepTurn logs a turn, and signs and spools its record.
func (h *Host) keepTurn(ctx context.Context, at session.Setting, r record.Record) error {
	// With no invite, since this also runs within an enrolment.
	self, err := (&Host{Home: h.Home, Notef: h.Notef}).resume(ctx)
	if err != nil {
		return err
	}
	if h.outbox().Has(r.JobID) {
		return h.outbox().KeepTask(self.signer, r)
	}
	if err := checkTurn(self.signer, r); err != nil {
		return fmt.Errorf("%w: %w", session.ErrUnfit, err)
	}
	if record.Is(r.Execution.ObservedBy, record.ObservedByHook) {
		r = h.gateTurn(ctx, at, r)
	}
	if ctx.Err() != nil { // a check that was cut short says nothing of the turn
		return context.Cause(ctx)
	}
	ended := starting(r.JobID, r.Execution.ObservedBy.String(), r.Execution.Host).event(actionTurn)
	if err := h.logAsHead(&r.Execution.Host, ended); err != nil {
		h.Notef("can't log turn %s, so its record names no head of the audit log: %v", r.JobID, err)
	}
	_, err = h.outbox().Put(self.signer, r, "")
	return err
}

func checkTurn(signer attest.Signer, r record.Record) error {
	if r.OrgID != signer.OrgID {
		return fmt.Errorf("it was work for org %s, and this host has since enrolled in %s", r.OrgID, signer.OrgID)
	}
	_, err := signer.Sign(r)
	return err
}
