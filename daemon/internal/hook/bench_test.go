package hook

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkProcess runs the real binary and `node -e 0` in turn.
func BenchmarkProcess(b *testing.B) {
	if _, err := exec.LookPath("node"); err != nil {
		b.Skip("node is the baseline, and isn't installed")
	}
	binary := filepath.Join(b.TempDir(), "countersign")
	build := exec.Command("go", "build", "-o", binary, "../../cmd/countersign")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	must(b, build.Run())
	for _, files := range []int{3, 10_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			h, work := newHome(b), b.TempDir()
			for i := range files {
				path := fmt.Sprintf("%s/policy/%d/%d.md", work, i/100, i)
				must(b, os.MkdirAll(filepath.Dir(path), 0o700))
				must(b, os.WriteFile(path, make([]byte, 4<<10), 0o600))
			}
			must(b, os.WriteFile(h.ConfigFile(), fmt.Appendf(nil, "{integrity: {paths: [%q]}}", work+"/policy"), 0o600))
			timed := func(args ...string) time.Duration {
				cmd := exec.Command(args[0], args[1:]...)
				cmd.Dir, cmd.Stdin = work, strings.NewReader(`{"tool_name":"Bash","tool_input":{"command":"go test ./... >out.txt"}}`)
				start := time.Now()
				must(b, cmd.Run())
				return time.Since(start)
			}
			timed(binary, "integrity", "init")
			time.Sleep(3100 * time.Millisecond) // newer files are hashed on every call
			timed(binary, "hook", "claude")
			var ours, theirs time.Duration
			for b.Loop() {
				ours += timed(binary, "hook", "claude")
				theirs += timed("node", "-e", "0")
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-node")
		})
	}
}
