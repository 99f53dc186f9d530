package integrity

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/state"
)

// BenchmarkStatus runs the real binary and a baseline in turn, on the same files.
func BenchmarkStatus(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "countersign")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/countersign").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for _, c := range []struct{ files, size int }{{10_000, 4 << 10}, {4, 256 << 20}} {
		b.Run(fmt.Sprintf("%dx%dKiB", c.files, c.size>>10), func(b *testing.B) {
			h := newHome(b)
			r := fill(b, h, c.files, c.size)
			var sums []byte
			baseline := []string{"openssl", "dgst", "-sha256"}
			for _, e := range r.Entries {
				sums, baseline = fmt.Appendf(sums, "%s  %s\n", e.SHA256, e.Path), append(baseline, e.Path)
			}
			if c.files > 4 {
				baseline = []string{"sha256sum", "-c", write(b, h, "sums", string(sums))}
			}
			timed := func(args ...string) time.Duration {
				start := time.Now()
				must(b, exec.Command(args[0], args[1:]...).Run())
				return time.Since(start)
			}
			var ours, theirs time.Duration
			for b.Loop() {
				ours += timed(binary, "integrity", "status")
				theirs += timed(baseline...)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(theirs), "x-"+baseline[0])
		})
	}
}

func BenchmarkLoad(b *testing.B) {
	h := newHome(b)
	fill(b, h, 10_000, 1)
	for b.Loop() {
		_, err := Load(h)
		must(b, err)
	}
}

func fill(t testing.TB, h state.Home, files, size int) *Registry {
	text := string(bytes.Repeat([]byte("x"), size))
	for i := range files {
		write(t, h, fmt.Sprintf("policy/%d/%d.md", i/100, i), text)
	}
	c, err := Init(t.Context(), h, []string{"policy"}, false, Options{})
	must(t, err)
	return c.Registry
}
