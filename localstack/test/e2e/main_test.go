// Package e2e tests the countersign command by transcripts, against a real
// control plane on the AWS SDK.
//
// Each script starts with its own running plane in $KIWI_API_URL, an admin token
// of the org "acme" in $KIWI_TOKEN, and an empty $KOLO_HOME. Besides
// testscript's own commands there are:
//
//	enrolled [FLAG...]       enrol this host, with an invite made with those flags
//	exits CODE PROG [ARG...] exec, and require that exit code
//	capture VAR [REGEXP]     set VAR to the last stdout, trimmed, or to REGEXP's group in it
//	replace FILE OLD NEW     replace the first OLD in FILE
//	spooled N                require N entries in the spool
//	plane stop|start|restart stop or start the plane; its address and table stay
//	plane backup [NAME]      copy the table
//	plane restore [NAME]     restart with the table as it was in that copy
//	plane kms down|up        fail KMS, so that records are accepted and not sealed
//	plane drop N             apply the next N requests and lose their answers
//	plane portal N           answer the next N requests with a proxy's 200 page
//	plane tear SEQ           serve the chain a record a page, and hang up after SEQ
//	plane save PATH FILE     keep the answer to a GET by acme's admin
//	plane forge END N FILE   answer paths that end in /END with status N and FILE, until "plane honest"
//	plane tomorrow           move the plane's clock 25 hours on, until it restarts
//	plane move               serve at a new address only, and set KIWI_API_URL
//	plane unsigned|rekey     restart with no signing key, or with another
//	plane org NAME VAR       make an org, and set VAR to its admin token
//	approved URL LOGIN SHA   report to acme's webhook that LOGIN approved that commit of a pull request
//	merged URL HEAD SHA      report that "merger" merged it, with HEAD last, as the commit SHA
//
// The condition [fixtures] holds when ../shared/fixtures is there, as $FIXTURES.
// [sandbox] holds where there is one. Elsewhere, and in scripts that set
// NO_SANDBOX because their agents reach out of the work tree, `run` gets --sandbox none.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/daemon/cli"
)

func TestMain(m *testing.M) {
	if os.Args[0] == "countersign-sandbox" { // the program starts itself again under that name
		os.Exit(cli.Main())
	}
	testscript.Main(m, map[string]func(){"countersign": countersign, "rpc": rpc})
}

func TestScripts(t *testing.T) {
	fixtures, err := filepath.Abs("../../../../shared/fixtures")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("FIXTURES", fixtures)
			if !hasSandbox() {
				env.Setenv(envNoSandbox, "1")
			}
			return setup(env)
		},
		Condition: func(name string) (bool, error) {
			if name == "sandbox" {
				return hasSandbox(), nil
			}
			if name != "fixtures" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			_, err := os.Stat(fixtures)
			return err == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"enrolled": command(0, enrolled),
			"exits":    command(2, exits),
			"capture":  command(1, capture),
			"replace":  command(3, replace),
			"spooled":  command(1, spooled),
			"plane":    command(1, controlPlane),
			"merged":   command(3, merged),
			"approved": command(3, approved),
			"gateway":  command(2, gateway),
		},
	})
}

func setup(env *testscript.Env) error {
	// The leading dots keep both out of the way of a script's own files.
	home := filepath.Join(env.WorkDir, ".home")
	for name, value := range map[string]string{
		"HOME": home, "KOLO_HOME": filepath.Join(home, ".kolo"),
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"GIT_CONFIG_NOSYSTEM": "1", "GIT_CEILING_DIRECTORIES": filepath.Dir(env.WorkDir),
		"GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
		"GORACE": "atexit_sleep_ms=0",
	} {
		env.Setenv(name, value)
	}
	return errors.Join(os.Mkdir(home, 0o700), startSite(env))
}

func command(minArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command takes no ! and at least %d arguments", minArgs)
		}
		run(ts, args)
	}
}

func enrolled(ts *testscript.TestScript, flags []string) {
	ts.Check(ts.Exec("countersign", append([]string{"org", "invite"}, flags...)...))
	ts.Check(ts.Exec("countersign", "enroll", strings.TrimSpace(ts.ReadFile("stdout"))))
}

func exits(ts *testscript.TestScript, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func capture(ts *testscript.TestScript, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(value)
		if match == nil {
			ts.Fatalf("no match for %#q in stdout", args[1])
			return
		}
		value = match[len(match)-1]
	}
	ts.Setenv(args[0], value)
}

func replace(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s does not hold %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o600))
}

func spooled(ts *testscript.TestScript, args []string) {
	entries, err := filepath.Glob(filepath.Join(ts.Getenv("KOLO_HOME"), "spool", "*"))
	ts.Check(err)
	if strconv.Itoa(len(entries)) != args[0] {
		ts.Fatalf("the spool holds %v, want %s entries", entries, args[0])
	}
}
