package integrity

import (
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

// bookmarkEvery is how many events a check reads before it pays for a write.
const bookmarkEvery = 32

// A bookmark says what [lastLogged] would give if the log ended at one event.
// It lies beside the keys, so whoever could forge it could sign a registry, and
// it may be deleted at any time.
type bookmark struct {
	Seq  int64   `json:"seq"`
	TS   string  `json:"ts"`
	Last *Logged `json:"last"`
}

// newestChange is [lastLogged] at a cost that doesn't grow with the log.
func newestChange(h state.Home) (*Logged, error) {
	var mark, next bookmark
	if text, err := readSaved(h.GateBookmark(), 4096); err != nil || json.Unmarshal(text, &mark) != nil {
		mark = bookmark{}
	}
	read := 0
	end, err := audit.Last(h.Audit(), "", func(e audit.Entry) bool {
		if e.Seq <= 0 && !changesRegistry(e) { // a damaged line must not pass for an empty bookmark's event
			return false
		}
		read++
		if read == 1 {
			next.Seq, next.TS = e.Seq, e.TS
		}
		return changesRegistry(e) || e.Seq <= mark.Seq || mark.Seq == 0 && read > bookmarkEvery
	})
	switch {
	case end == nil || err != nil:
	case changesRegistry(*end):
		next.Last = logged(*end)
	case end.Seq == mark.Seq && end.TS == mark.TS:
		next.Last = mark.Last
	default: // there is no bookmark, or it is of another log
		next.Last, err = lastLogged(h)
		read += bookmarkEvery
	}
	if err == nil && read > bookmarkEvery {
		if text, err := json.Marshal(next); err == nil {
			_ = durable.WriteFile(h.GateBookmark(), text) // a failure only costs the next check time
		}
	}
	return next.Last, err
}
