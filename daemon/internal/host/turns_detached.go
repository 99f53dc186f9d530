package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/session"
)

// A detached process is started with the ticket, gives that up once it has settleLock, and that once it has tried for sendLock.
// So one waits, one settles and one sends at most, and whoever finds the ticket taken knows that a look is still to come.
const (
	ticketFD = 3
	sendLock = "turns-send"
	// retryFor is how long it tries to reach the control plane after the newest record, and maxPause the longest pause meanwhile.
	retryFor = 2 * time.Minute
	maxPause = 8 * time.Second
)

// detach starts `countersign hook settle` in a session of its own, unless one is about to look.
func (h *Host) detach() error {
	if err := durable.MkdirAll(filepath.Dir(h.Home.SettleTicket())); err != nil {
		return err
	}
	ticket, err := os.OpenFile(h.Home.SettleTicket(), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer ticket.Close()
	if errors.Is(syscall.Flock(int(ticket.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	keepDescriptors()
	cmd := exec.Command(program, "hook", "settle")
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "KOLO_HOME="+h.Home.Dir, ticketEnv+"=1")
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{ticket}, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("can't start the process that makes the records: %w", err)
	}
	return cmd.Process.Release()
}

// ticketEnv says that ticketFD is the ticket.
const ticketEnv = "COUNTERSIGN_SETTLE_TICKET"

// keepDescriptors keeps what the agent left open from our children: an agent waits until its pipes are closed.
func keepDescriptors() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// SettleDetached is the work of the process that a hook leaves behind. It tells only the audit log of failures.
func SettleDetached(ctx context.Context) {
	durable.OnLockWait = nil
	h := silentHost()
	if h == nil {
		return
	}
	releaseKey := h.holdKey()
	unlock, err := h.Home.Lock(settleLock)
	if err != nil {
		releaseKey()
		h.logTurnFailure("", err)
		return
	}
	if os.Getenv(ticketEnv) != "" {
		_ = syscall.Close(ticketFD)
	}
	h.spoolWithRetries(ctx)
	release, mine := h.Home.TryLock(sendLock)
	unlock()
	releaseKey()
	for mine {
		tried := h.sendWithRetries(ctx)
		release()
		if len(h.spooledBesides(tried)) == 0 { // whoever spooled one just now found the lock taken
			return
		}
		release, mine = h.Home.TryLock(sendLock)
	}
}

// spoolWithRetries gives each turn whose record can't be made all its tries. The caller holds settleLock.
func (h *Host) spoolWithRetries(ctx context.Context) {
	made := map[string]bool{}
	for try := 0; try <= session.MaxTries; try++ {
		spooled, err := h.spoolTurnsLocked(ctx)
		if !errors.Is(err, session.ErrUnfit) || !session.BacklogOf(h.Home).Ended {
			return
		}
		for _, id := range spooled {
			if !made[id] {
				made[id], try = true, 0
			}
		}
		time.Sleep(time.Duration(try) * 250 * time.Millisecond)
	}
}

func (h *Host) spooledBesides(tried []string) []string {
	spooled, _ := h.outbox().Waiting()
	return slices.DeleteFunc(spooled, func(id string) bool { return slices.Contains(tried, id) })
}

// sendWithRetries sends the spool, for a while if the control plane is away, and returns the jobs that it tried.
func (h *Host) sendWithRetries(ctx context.Context) (tried []string) {
	var giveUp time.Time
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		if fresh := h.spooledBesides(tried); len(fresh) > 0 {
			tried, giveUp = append(tried, fresh...), time.Now().Add(retryFor)
		}
		to, _ := h.enrolledRemote()
		if to == nil || len(h.spooledBesides(nil)) == 0 {
			return tried
		}
		attempt, cancel := context.WithTimeout(ctx, retryFor)
		_, stopped := h.outbox().Flush(attempt, to)
		h.witnessIfDue(attempt, to, stopped)
		cancel()
		if stopped == nil || client.TurnedAway(stopped) || time.Now().After(giveUp) {
			return tried
		}
		time.Sleep(pause)
	}
}
