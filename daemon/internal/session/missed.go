package session

import (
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

// Miss notes that an event of an agent in dir was lost. If that is recorded, its next record counts a missed turn.
func (r Recorder) Miss(dir string) {
	e := agent.Event{Cwd: dir}
	if tops, _ := r.places(nil, e); len(tops) > 0 {
		noteMissed(r.Home, tops[0])
	}
}

// miss returns err, having noted the event as lost unless that is nil.
func (r Recorder) miss(e agent.Event, err error) error {
	switch {
	case err == nil || errors.Is(err, errDamaged): // which has been noted
	case r.Run != nil:
		noteMissed(r.Home, r.Run.Top)
	default:
		noteMissed(r.Home, topOf(e.Cwd))
	}
	return err
}

// noteMissed makes an empty file, for which a full disk mostly has room. If it hasn't, only the audit log can tell.
func noteMissed(h state.Home, top string) {
	_ = os.MkdirAll(pathIn(h, "missed"), 0o700)
	_ = os.WriteFile(pathIn(h, "missed", fmt.Sprint(digest(top), ".", time.Now().UnixNano())), nil, 0o600)
}

// missedDuring reports whether an event in the tree at top was lost while a turn was open.
func missedDuring(h state.Home, top string, t turn) bool {
	names, _ := list(h, "missed")
	for _, name := range names {
		parts := strings.Split(name, ".")
		if len(parts) < 2 || parts[0] != digest(top) {
			continue
		}
		if at, _ := strconv.ParseInt(parts[1], 10, 64); at >= t.Began.UnixNano() && at <= t.Ended.UnixNano() {
			return true
		}
	}
	return false
}

// claimMissed counts the lost events for a record. It adds the job's id to their names, so a second try counts the same.
// Unless more is set, it claims no new ones.
func claimMissed(h state.Home, top, jobID string, more bool) (n int64) {
	names, _ := list(h, "missed")
	for _, name := range names {
		parts := strings.Split(name, ".")
		switch {
		case len(parts) == 3 && parts[2] == jobID:
			n++
		case len(parts) != 2 || !more || parts[0] != digest(top) && parts[0] != digest(anyTree):
		case os.Rename(pathIn(h, "missed", name), pathIn(h, "missed", name+"."+jobID)) == nil:
			n++
		}
	}
	return n
}
