package sandbox

import (
	"os"
	"testing"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

func BenchmarkLaunch(b *testing.B) {
	work, state := b.TempDir(), b.TempDir()
	box, err := New(Options{WorkTree: work, State: state, Scratch: state, Env: []string{"HOME=" + b.TempDir(), "PATH=" + os.Getenv("PATH")}})
	if err != nil {
		b.Skip(err)
	}
	b.Cleanup(func() { _ = box.Close() })
	for name, launch := range map[string]proc.Launcher{
		"baseline, no sandbox": nil, "git": box.Launcher(Step{Work: true}), "agent": box.Launcher(actor),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := launch.Call(b.Context(), proc.Command{Argv: []string{"true"}, Dir: work}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
