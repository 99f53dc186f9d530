package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/state"
)

// anyTree stands for the work tree of a failure that has none.
const anyTree = ""

// ofCall follows the time in the name of a lost tool call. One turn may lose many.
const ofCall = "-call"

// Miss notes that an event of an agent in dir was lost. If that is recorded, its next record counts a missed turn.
func (r Recorder) Miss(dir string) {
	e := agent.Event{Cwd: dir}
	if tops, _ := r.places(context.Background(), nil, e); len(tops) > 0 {
		noteMissed(r.Home, tops[0])
	}
}

// miss returns err, having noted the event as lost unless that is nil.
func (r Recorder) miss(e agent.Event, err error) error {
	if err == nil || errors.Is(err, errDamaged) { // which has been noted
		return err
	}
	top, kind := topOf(e.Cwd), ofCall
	if r.Run != nil {
		top = r.Run.Top
	}
	if e.Kind == agent.TurnStarted {
		kind = ""
	}
	noteLost(r.Home, top, kind)
	return err
}

func noteMissed(h state.Home, top string) { noteLost(h, top, "") }

// noteLost makes an empty file, for which a full disk mostly has room. If it hasn't, only the audit log can tell.
func noteLost(h state.Home, top, kind string) {
	_ = os.MkdirAll(pathIn(h, "missed"), 0o700)
	_ = os.WriteFile(pathIn(h, "missed", fmt.Sprint(digest(top), ".", time.Now().UnixNano(), kind)), nil, 0o600)
}

// missedDuring reports whether an event in the tree at top was lost while a turn was open.
func missedDuring(h state.Home, top string, t turn) bool {
	names, _ := list(h, "missed")
	for _, name := range names {
		parts := strings.Split(name, ".")
		if len(parts) < 2 || parts[0] != digest(top) {
			continue
		}
		at, _ := strconv.ParseInt(strings.TrimSuffix(parts[1], ofCall), 10, 64)
		if at >= t.Began.UnixNano() && at <= t.Ended.UnixNano() {
			return true
		}
	}
	return false
}

// claimMissed counts the lost events for a record. It adds the job's id to their names, so a second try counts the same.
// Unless more is set, it claims no new ones.
func claimMissed(h state.Home, top, jobID string, more bool) (turns, calls int64) {
	names, _ := list(h, "missed")
	for _, name := range names {
		parts := strings.Split(name, ".")
		claimed := len(parts) == 3 && parts[2] == jobID
		if more && len(parts) == 2 && (parts[0] == digest(top) || parts[0] == digest(anyTree)) {
			claimed = os.Rename(pathIn(h, "missed", name), pathIn(h, "missed", name+"."+jobID)) == nil
		}
		switch {
		case !claimed:
		case strings.HasSuffix(parts[1], ofCall):
			calls++
		default:
			turns++
		}
	}
	return max(turns, min(calls, 1)), calls
}
