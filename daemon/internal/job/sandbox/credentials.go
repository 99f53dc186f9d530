package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// planCredentials finds the user's credentials that lie among what a step sees.
func (s *Sandbox) planCredentials(o Options) {
	readable := realPaths(o.Readable...)
	// CI systems leave their token in git's settings, or in a file that those include.
	included, _ := filepath.Glob(filepath.Join(cmp.Or(proc.Getenv(o.Env, "RUNNER_TEMP"), os.DevNull), "git-credentials-*.config"))
	for _, path := range append(realPaths(included...), s.settings...) {
		text, _ := readSettings(path)
		if !bytes.Equal(text, withoutLogins(text)) && !slices.Contains(readable, path) {
			s.gitLogins = append(s.gitLogins, path)
		}
	}
}

var gitLogin = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*extraheader[ \t]*=.*|(https?://)[^/\s"]+@`)
})

// withoutLogins returns git's settings less their HTTP headers, and the logins in their URLs.
func withoutLogins(text []byte) []byte { return gitLogin().ReplaceAll(text, []byte("$1")) }

// scrubbed returns the files of git's settings that a step sees without their logins.
func (s *Sandbox) scrubbed(step Step) []string {
	if step.Credentials {
		return nil
	}
	return s.gitLogins
}

func configHome(env []string) string {
	return cmp.Or(proc.Getenv(env, "XDG_CONFIG_HOME"), filepath.Join(proc.Getenv(env, "HOME"), ".config"))
}
