package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
)

const srtVersion = "0.0.78"

// srt returns a timing of a shell command in that sandbox, with the work folder writable and some hosts allowed.
// It needs npm, bubblewrap, socat and ripgrep. The first call installs it in the user's cache folder.
func (b *bench) srt(dir, script string, hosts ...string) func() time.Duration {
	prefix := filepath.Join(must(os.UserCacheDir()), "countersign", "srt-"+srtVersion)
	program := filepath.Join(prefix, "node_modules", ".bin", "srt")
	if _, err := os.Stat(program); err != nil {
		timed(exec.CommandContext(context.Background(), "npm", "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund",
			"@anthropic-ai/sandbox-runtime@"+srtVersion))
	}
	settings := must(json.Marshal(map[string]map[string][]string{
		"network":    {"allowedDomains": hosts, "deniedDomains": nil},
		"filesystem": {"allowWrite": {"."}, "denyWrite": nil, "denyRead": nil},
	}))
	return func() time.Duration {
		b.write("srt.json", settings)
		cmd := b.command(program, "--settings", b.path("srt.json"), "-c", script)
		cmd.Dir = b.path(dir)
		return timed(cmd)
	}
}
