package git

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// BenchmarkIgnored is what 100,000 ignored files add to a job: their names before it, and their times after.
func BenchmarkIgnored(b *testing.B) {
	top := b.TempDir()
	err := exec.CommandContext(b.Context(), "git", "init", "-q", top).Run()
	err = errors.Join(err, os.WriteFile(top+"/.gitignore", []byte("deps\n"), 0o600))
	for i := 0; i < 100_000 && err == nil; i++ {
		dir := fmt.Sprintf("%s/deps/%d/%d", top, i/200, i/20)
		err = errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(fmt.Sprint(dir, "/", i), nil, 0o600))
	}
	if err != nil {
		b.Fatal(err)
	}
	r, err := Open(b.Context(), Options{Dir: top, Env: os.Environ(), Scratch: b.TempDir()})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		r.ListIgnored(b.Context())()
		if touched, err := r.IgnoredTouched(b.Context()); err != nil || len(touched) > 0 {
			b.Fatal(len(touched), err)
		}
	}
}
