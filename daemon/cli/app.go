package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/console"
	"github.com/countersign/countersign/daemon/home"
)

// An app is what the host's commands share.
type app struct {
	*console.Console
	stdin          io.Reader
	stdout, stderr io.Writer
	json           bool
}

func newApp() *app {
	c := console.New()
	c.Remedy = home.Remedy
	a := &app{Console: c, stdin: c.Stdin, stdout: c.Stdout, stderr: c.Stderr}
	cobra.OnInitialize(func() { a.json = c.JSON })
	return a
}

// count writes "1 record" or "2 records".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
