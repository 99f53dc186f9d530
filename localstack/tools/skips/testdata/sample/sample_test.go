// Package sample has a test that ends in each way.
package sample

import (
	"os"
	"os/exec"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("chatter") }

func TestFails(t *testing.T) { t.Error("the cause") }

func TestSkips(t *testing.T) { t.Skip("no sandbox") }

func TestSubtestSkips(t *testing.T) {
	t.Run("inner", func(t *testing.T) { t.Skip("no fixture") })
}

func TestChildSkips(t *testing.T) {
	out, _ := exec.Command(os.Args[0], "-test.v", "-test.run=^TestSkips$").Output()
	t.Logf("%s", out)
}

func TestDies(t *testing.T) {
	t.Log("last words")
	os.Exit(3)
}
