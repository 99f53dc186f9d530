// Package transcript runs testscript files against the real countersign program and a control plane on the AWS SDK.
//
// Each transcript starts with its own control plane in $KIWI_API_URL, an admin token of the org "acme" in $KIWI_TOKEN,
// and an empty $KOLO_HOME. The program rpc calls a gateway. Besides testscript's own commands there are:
//
//	enrolled [FLAG...]       enrol this host, with an invite made with those flags. Unless it has settings, it gets
//	                         a config.json5 that opens $WORK to jobs, but not the home; remove that to test the defaults
//	exits CODE PROG [ARG...] exec, and require that exit code
//	capture VAR [REGEXP]     set VAR to the last stdout, trimmed, or to REGEXP's group in it
//	receipt                  exec `show --verbose` for the job whose id ends the last stdout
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
//	plane forge ?NAME N FILE the same, for requests with the parameter NAME
//	plane tomorrow           move the plane's clock 25 hours on, until it restarts
//	plane move               serve at a new address only, and set KIWI_API_URL
//	plane keyless            start afresh, as a deployment that never had a signing key
//	plane unsigned|rekey     restart with no signing key, or with another that no statement names
//	plane rotate             restart with another key, which the old one names
//	plane unrotate           go back to the settings from before that, or forward again
//	plane org NAME VAR       make an org, and set VAR to its admin token
//	dropkey PROG [ARG...]    exec while the plane has lost its retired key, whose id goes in $DROPPED
//	table edit PK OLD NEW    replace the first OLD in an item, behind the plane's back
//	table delete PK          delete one
//	table invite VAR         add an invite of acme's, and set VAR to it
//	clock DAYS               put the host's clock that far ahead of the plane's, by the dates on its answers
//	requests N               require N answered requests since the last such command, or any number for "-"
//	gateway at FILE          wait for the URL of `countersign serve` in FILE, and set GATEWAY
//	gateway pair SCOPE       pair a device, and set DEVICE to its token and ID to its id
//	gateway until RE PROG... exec until stdout matches RE
//	runner [CLAIM=VALUE...]  be a new GitHub Actions job of acme/shop, with an empty $KOLO_HOME, no $KIWI_TOKEN and an
//	                         identity with those claims. $ADMIN is the admin token
//	opened URL HEAD          report to acme's webhook that a pull request was opened, or with before=SHA that its head moved
//	approved URL LOGIN SHA   report that LOGIN reviewed that commit of it: state=, association=, id=, head=; NAME[bot] is a bot
//	merged URL HEAD SHA      report that it was merged, with HEAD last, as the commit SHA: by=
//	pushed REPO_URL OLD NEW  report a push to main: forced=true, by=, branch=
//	                         All four take repo_id= or was=EARLIER_REPO_URL, times=N to deliver it N times, and file= to save it.
//	                         The first three take author=, branch=, base= and fork=URL; the last three at=TIME, or an offset: at=-1h
//
// The condition [fixtures] holds when ../shared/fixtures is there, as $FIXTURES. [sandbox] holds where there is one;
// elsewhere `run` gets --sandbox none. A condition may guard only `skip`, so that no line is left out in silence.
package transcript

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/countersign/countersign/localstack/internal/programs"
)

const rpc programs.Program = "localstack/internal/transcript/rpc"

// A Suite adds to what every transcript has.
type Suite struct {
	Commands map[string]Command
	// Setup runs once the control plane is up.
	Setup func(*testscript.Env) error
}

// Run runs each transcript in testdata as a parallel subtest.
func Run(t *testing.T) { Suite{}.Run(t) }

// Run is the package's [Run], with the suite's additions.
func (s Suite) Run(t *testing.T) {
	// Under nohup the programs would inherit an ignored SIGHUP. One that is caught here starts with its usual effect.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	files := Files(t)
	countersign, hasSandbox := programs.Countersign.Path(t), HasSandbox(t)
	if !hasSandbox {
		countersign = withoutSandbox(t, countersign)
	}
	onPath := []string{countersign, rpc.Path(t)}
	fixtures := programs.Fixtures(t)
	_, noFixtures := os.Stat(fixtures)
	conditions := map[string]bool{"sandbox": hasSandbox, "fixtures": noFixtures == nil}

	cmds := map[string]func(*testscript.TestScript, bool, []string){}
	for _, set := range []map[string]Command{commands, s.Commands} {
		for name, command := range set {
			cmds[name] = command.call
		}
	}
	testscript.Run(t, testscript.Params{
		Files: files,
		Cmds:  cmds,
		Setup: func(env *testscript.Env) error {
			env.Setenv("FIXTURES", fixtures)
			if err := setup(env, onPath); err != nil || s.Setup == nil {
				return err
			}
			return s.Setup(env)
		},
		Condition: func(name string) (bool, error) {
			holds, known := conditions[name]
			if !known {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return holds, nil
		},
	})
}

// Files returns the transcripts in testdata, having read each and checked its conditions.
func Files(t *testing.T) []string {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("there are no transcripts in testdata: %v", err)
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range silentSkips(string(archive.Comment)) {
			t.Errorf("%s: a condition may guard only `skip`, which CI counts: %s", file, line)
		}
	}
	return files
}

var (
	guarded     = regexp.MustCompile(`(?m)^[ \t]*\[.*`)
	guardedSkip = regexp.MustCompile(`^\s*(\[\S+\]\s+)+skip\b`)
)

// silentSkips returns the lines by which a transcript could do less on some machine and still pass.
func silentSkips(script string) []string {
	return slices.DeleteFunc(guarded.FindAllString(script, -1), guardedSkip.MatchString)
}

func setup(env *testscript.Env, onPath []string) error {
	// The leading dot keeps it out of the way of a transcript's own files.
	home := filepath.Join(env.WorkDir, ".home")
	s, err := newSite()
	if err != nil {
		return err
	}
	env.Defer(s.close)
	env.Values[siteKey{}] = s
	env.Vars = slices.Concat(env.Vars, programs.Env(home, onPath...), s.env(), []string{
		"GIT_CEILING_DIRECTORIES=" + filepath.Dir(env.WorkDir),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	})
	return os.Mkdir(home, 0o700)
}
