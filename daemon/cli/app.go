package cli

import (
	"fmt"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/state"
)

// An app is what the host's commands share.
type app struct{ *console.Console }

func newApp() *app {
	c := console.New()
	c.Remedy = state.Remedy
	return &app{c}
}

// count writes "1 record" or "2 records".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
