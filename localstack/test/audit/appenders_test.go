package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
)

// An appender is a running `countersign audit append`.
type appender struct {
	*exec.Cmd
	in   io.WriteCloser
	acks *bufio.Reader
}

func startAppender(t *testing.T, home string) appender {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), programs.Countersign.Path(t), "audit", "append")
	cmd.Env, cmd.Stderr = append(programs.Env(home), "KOLO_HOME="+home), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil || inErr != nil || outErr != nil {
		t.Fatal(err, inErr, outErr)
	}
	return appender{cmd, in, bufio.NewReader(out)}
}

func (a appender) send(name string, padding int) error {
	_, err := fmt.Fprintf(a.in, `{"action":%q,"outcome":"ok","detail":%q}`+"\n", name, strings.Repeat("x", padding))
	return err
}

func (a appender) ack() (seq int64, ok bool) {
	line, err := a.acks.ReadString('\n')
	seq, _ = strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	return seq, err == nil
}

type auditReport struct {
	Events   int64  `json:"events"`
	LastHash string `json:"last_hash"`
	Torn     bool   `json:"torn"`
}

// requireLogged verifies the log, and finds each acknowledged event at the seq it was given.
func requireLogged(t *testing.T, home string, acknowledged *sync.Map) (report auditReport) {
	t.Helper()
	verify := exec.Command(programs.Countersign.Path(t), "audit", "verify", "--json", "--dir", filepath.Join(home, "audit"))
	verify.Env = programs.Env(home)
	out, err := verify.Output()
	if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	logged := map[int64]string{}
	months, _ := filepath.Glob(filepath.Join(home, "audit", "audit-*.jsonl"))
	for _, month := range months {
		text, _ := os.ReadFile(month)
		for line := range bytes.Lines(text) {
			var event struct {
				Seq    int64  `json:"seq"`
				Action string `json:"action"`
			}
			if json.Unmarshal(line, &event) == nil {
				logged[event.Seq] = event.Action
			}
		}
	}
	for name, seq := range acknowledged.Range {
		if logged[seq.(int64)] != name {
			t.Fatalf("%s was acknowledged as seq %d, which holds %q", name, seq, logged[seq.(int64)])
		}
	}
	return report
}

func TestTwentyProcessesShareOneChain(t *testing.T) {
	home := t.TempDir()
	var acknowledged sync.Map
	var processes sync.WaitGroup
	for p := range 20 {
		a := startAppender(t, home)
		processes.Go(func() {
			for i := range 100 {
				name := fmt.Sprint("p", p, ".", i)
				_ = a.send(name, 0) // a failure shows as a missing answer
				seq, _ := a.ack()
				acknowledged.Store(name, seq)
			}
			_ = a.in.Close()
			if a.Wait() != nil {
				t.Errorf("process %d: %v", p, a.ProcessState)
			}
		})
	}
	processes.Wait()
	if report := requireLogged(t, home, &acknowledged); report.Events != 2000 {
		t.Errorf("the log holds %d events", report.Events)
	}
}

func TestKilledAppendersLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var home string
	var acknowledged sync.Map
	behind := 0
	for kill := range 200 {
		if kill%20 == 0 { // a short log keeps the checks quick
			home = t.TempDir()
			acknowledged.Clear()
		}
		a, padding := startAppender(t, home), random.IntN(8000)
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for i := 0; a.send(fmt.Sprint("k", kill, ".", i), padding) == nil; i++ {
			}
		}()
		delay := time.Duration(random.IntN(2000)) * time.Microsecond
		for i := 0; ; i++ {
			seq, ok := a.ack()
			if !ok {
				break
			}
			acknowledged.Store(fmt.Sprint("k", kill, ".", i), seq)
			if i == 0 {
				time.AfterFunc(delay, func() { _ = a.Process.Kill() })
			}
		}
		err := a.Wait()
		if a.ProcessState.Exited() {
			t.Fatalf("it ended before it was killed: %v", err)
		}
		<-sent
		report := requireLogged(t, home, &acknowledged)
		head, _ := os.ReadFile(filepath.Join(home, "audit", "HEAD"))
		if report.Torn || !strings.Contains(string(head), report.LastHash[7:]) {
			behind++
		}
	}
	t.Logf("%d of 200 kills fell between a line's write and HEAD's", behind)
}
