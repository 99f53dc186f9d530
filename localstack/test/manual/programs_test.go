package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

var bin string

func TestMain(m *testing.M) {
	bin = must(os.MkdirTemp("", "countersign-manual"))
	defer os.RemoveAll(bin)
	m.Run()
}

// programs builds the three programs as `make build` does, and returns their folder.
var programs = sync.OnceValue(func() string {
	build := exec.Command("go", "build", "-trimpath", "-o", bin+"/",
		"./daemon/cmd/countersign", "./localstack/cmd/countersign-local", "./infra/cmd/countersign-admin")
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	return bin
})

// need skips a test that lacks a program, except in CI.
func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed", program)
	}
}
