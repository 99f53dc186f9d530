package transcript

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// A Command is a line of a transcript. It can't be negated with "!".
type Command struct {
	MinArgs int
	Run     func(ts *testscript.TestScript, args []string)
}

var commands = map[string]Command{
	"enrolled": {0, enrolled},
	"exits":    {2, exits},
	"capture":  {1, capture},
	"receipt":  {0, receipt},
	"replace":  {3, replace},
	"spooled":  {1, spooled},
	"plane":    {1, controlPlane},
	"dropkey":  {1, dropKey},
	"table":    {2, editTable},
	"clock":    {1, setClock},
	"requests": {1, countRequests},
	"opened":   {2, opened},
	"pushed":   {3, pushed},
	"merged":   {3, merged},
	"approved": {3, approved},
	"runner":   {0, runner},
	"gateway":  {2, gateway},
}

func (c Command) call(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < c.MinArgs {
		ts.Fatalf("this command takes no ! and at least %d arguments", c.MinArgs)
	}
	c.Run(ts, args)
}

func enrolled(ts *testscript.TestScript, flags []string) {
	ts.Check(ts.Exec("countersign", append([]string{"org", "invite"}, flags...)...))
	ts.Check(ts.Exec("countersign", "enroll", strings.TrimSpace(ts.ReadFile("stdout"))))
	// Transcripts keep their agents' scripts beside the repository.
	settings := filepath.Join(ts.Getenv("KOLO_HOME"), "config.json5")
	if _, err := os.Lstat(settings); err != nil {
		ts.Check(os.WriteFile(settings, fmt.Appendf(nil, "{sandbox: {readable: [%q], env: [\"WORK\"]}}\n", ts.Getenv("WORK")), 0o600))
	}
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

func receipt(ts *testscript.TestScript, _ []string) {
	printed := strings.TrimSpace(ts.ReadFile("stdout"))
	ts.Check(ts.Exec("countersign", "show", "--verbose", printed[strings.LastIndex(printed, "\n")+1:]))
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
