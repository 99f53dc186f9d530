package approval_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/state"
)

func TestACommandIsLoggedWholeOrRefused(t *testing.T) {
	h := state.Home{Dir: t.TempDir()}
	ask := func(words int) error {
		_, err := approval.Open(h).Ask(t.Context(), approval.Request{
			By: audit.Event{Identity: "asker"}, Command: strings.Repeat(`"a" `, words) + "; the end", Timeout: time.Millisecond,
		})
		return err
	}
	if err := ask(12_000); !errors.Is(err, approval.ErrInvalid) {
		t.Errorf("a command that the log would clip: %v", err)
	}
	if err := ask(10_000); err != nil {
		t.Fatal(err)
	}
	e, err := audit.Last(h.Audit(), "exec.approval.request", func(audit.Entry) bool { return true })
	if err != nil || e == nil || !strings.Contains(string(e.Detail), "; the end") {
		t.Errorf("the log lacks the command's end (%v)", err)
	}
}
