package main

import (
	"os"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/verify"
)

const about = `On Windows it only verifies. The commands of a host need Linux or macOS.

Exit codes: 0 verified, 1 not verified, 2 usage or a file that can't be read.`

func explain(err error) (code int, hint string) {
	if verify.RuleOf(err) != "" {
		return console.ExitFailed, verifier.Hint(err)
	}
	return console.ExitUsage, verifier.Hint(err)
}

func main() {
	c := console.New(explain)
	noPins := func() (keyset.Set, string, error) { return nil, "", verifier.ErrNoPins }
	os.Exit(c.Run(about, verifier.Command(c, noPins)))
}
