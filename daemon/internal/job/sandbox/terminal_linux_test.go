package sandbox

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

func TestTerminalAndCtrlC(t *testing.T) {
	s := newSite(t)
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	seen, screen := io.Pipe()
	typed := make(chan []string)
	go func() {
		var lines []string
		for in := bufio.NewScanner(seen); in.Scan(); {
			lines = append(lines, strings.TrimSpace(in.Text()))
			keys := map[string]string{"name?": "alice\r", "hello alice": "\x03"}[lines[len(lines)-1]]
			_, _ = io.WriteString(keyboard, keys)
		}
		typed <- lines
	}()
	exit, err := s.box.Launcher(actor).Supervise(t.Context(), proc.Step{
		Argv: []string{"sh", "-ec", `tty; echo name? > /dev/tty; read name; sh -c "echo hello $name; exec sleep 600"`},
		Dir:  s.WorkTree, Env: s.Env, Stdin: terminal, Screen: terminal, Stdout: screen,
	})
	_ = screen.Close()
	if lines := <-typed; err != nil || !exit.Interrupted || len(lines) < 4 || lines[0] != "/dev/console" {
		t.Errorf("%+v, %v, after %q", exit, err, lines)
	}
}

func TestAStepIsAskedToEnd(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exit, err := s.box.Launcher(actor).Supervise(ctx, proc.Step{
		Argv: []string{"sh", "-c", `trap 'touch asked; exit 9' TERM; echo ready; while :; do sleep 0.1; done`},
		Dir:  s.WorkTree, Env: s.Env, Stdout: cancelling(cancel),
	})
	s.outside("test -e asked")
	if err != nil || !exit.Interrupted || exit.Code != 9 {
		t.Errorf("%+v, %v", exit, err)
	}
}

type cancelling func()

func (c cancelling) Write(p []byte) (int, error) {
	c()
	return len(p), nil
}
