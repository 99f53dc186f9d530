package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestKeyScripts runs the scripts that need one more command:
//
//	dropkey PROG [ARG...]  exec, and require success, while the plane has lost its retired key, whose id goes in $DROPPED
func TestKeyScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/keys", Setup: setup,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"enrolled": command(0, enrolled),
			"exits":    command(2, exits),
			"spooled":  command(1, spooled),
			"plane":    command(1, controlPlane),
			"dropkey":  command(1, dropKey),
		},
	})
}

func dropKey(ts *testscript.TestScript, args []string) {
	s := ts.Value(siteKey{}).(*site)
	whole := s.ring
	ts.Setenv("DROPPED", whole.Retired[0].ID)
	lacking := whole
	lacking.Retired = nil
	s.mu.Lock()
	err := s.restart(lacking)
	s.mu.Unlock()
	ts.Check(err)
	ts.Check(ts.Exec(args[0], args[1:]...))
	s.mu.Lock()
	defer s.mu.Unlock()
	ts.Check(s.restart(whole))
}
