package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/countersign/countersign/localstack/internal/programs"
)

// A bench is one group's scratch folder, in which every program runs.
type bench struct {
	bin, dir string
	env      []string
	notes    []string // printed below the table
}

func inScratch(bin string, run func(*bench)) []string {
	b := &bench{bin: bin, dir: must(os.MkdirTemp("", "countersign-bench"))}
	defer func() { _ = os.RemoveAll(b.dir) }()
	b.env = programs.Env(b.path("home"), filepath.Join(bin, "countersign"))
	check(os.MkdirAll(b.path("home/.kolo"), 0o700))
	run(b)
	return b.notes
}

// A benchmark that goes wrong has no figure to give. A panic lets its folder and server be cleared up.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) write(name string, data []byte) {
	check(os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	check(os.WriteFile(b.path(name), data, 0o600))
}

func (b *bench) command(program string, args ...string) *exec.Cmd {
	if _, err := os.Stat(filepath.Join(b.bin, program)); err == nil {
		program = filepath.Join(b.bin, program)
	}
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.Env = b.dir, b.env
	return cmd
}

func (b *bench) sh(script string) { timed(b.command("sh", "-ec", script)) }

func timed(cmd *exec.Cmd) time.Duration {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	start := time.Now()
	if err := cmd.Run(); err != nil {
		panic(fmt.Sprintf("%s: %v\n%s", cmd, err, &out))
	}
	return time.Since(start)
}

// medians times ours and the yardstick by turns, after one turn to warm up.
func medians(turns int, ours, yardstick func() time.Duration) (time.Duration, time.Duration) {
	var a, b []time.Duration
	for range turns + 1 {
		b, a = append(b, yardstick()), append(a, ours())
	}
	return slices.Sorted(slices.Values(a[1:]))[turns/2], slices.Sorted(slices.Values(b[1:]))[turns/2]
}

func (b *bench) timing(program string, args ...string) func() time.Duration {
	return func() time.Duration { return timed(b.command(program, args...)) }
}

// signatureCheck is V, the time of one crypto/ed25519.Verify.
func signatureCheck() time.Duration {
	const n = 4000
	public, private, _ := ed25519.GenerateKey(nil)
	message := make([]byte, 71)
	sig, start := ed25519.Sign(private, message), time.Now()
	for range n {
		ed25519.Verify(public, message, sig)
	}
	return time.Since(start) / n
}

// peakMemory runs countersign under time(1): a child of this process would inherit its peak.
func (b *bench) peakMemory(work string, most float64, prepare func(*exec.Cmd), args ...string) {
	if runtime.GOOS != "linux" {
		return
	}
	cmd := b.command("time", append([]string{"-f", "%M", "-o", "peak", "countersign"}, args...)...)
	if prepare != nil {
		prepare(cmd)
	}
	timed(cmd)
	mib := must(strconv.ParseFloat(string(bytes.TrimSpace(must(os.ReadFile(b.path("peak"))))), 64)) / 1024
	row(work, fmt.Sprintf("%.0f MiB", mib), "", "", fmt.Sprintf("under %g MiB", most), mib < most)
}

func row(work, ours, yardstick, ratio, target string, met bool) {
	verdict := "**no**"
	if met {
		verdict = "yes"
	}
	if target == "" {
		verdict = ""
	}
	fmt.Printf("| %s | %s | %s | %s | %s | %s |\n", work, ours, yardstick, ratio, target, verdict)
}

func atMost(work string, ours time.Duration, name string, yardstick time.Duration, target float64) {
	ratio := float64(ours) / float64(yardstick)
	row(work, short(ours), name+" "+short(yardstick), fmt.Sprintf("%.2f", ratio), fmt.Sprintf("≤ %g", target), ratio <= target)
}

// short keeps three digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}
