package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// deliveryRules lets the delivery read what the user can. Its writes to the home, caches and temporary folders don't last.
func (s *Sandbox) deliveryRules() []rule {
	rules := slices.Concat(s.discard, s.userTokens(), keptInRun("/run/secrets"))
	mounts, lasting := mountPoints(), pathsOf(writable, s.extra)
	for _, r := range slices.Concat(s.own, s.caches) {
		_, missing := os.Lstat(r.Path)
		switch {
		case r.Kind == linked:
		case missing != nil || insideAny(r.Path, lasting):
			continue
		case !holdsMounts(r.Path, mounts):
			r.Kind = discarded
		default: // the kernel allows no overlay on it
			r.Kind = private
			if r.Path == s.home {
				rules = append(rules, entriesOf(s.home)...)
			} else {
				rules = slices.Concat(rules, s.tools, s.remotes, s.openedRules(Step{Role: Delivery, Extra: true}))
			}
		}
		rules = append(rules, r)
	}
	return rules
}

// entriesOf shows all that is in a folder, with an overlay on each of its dot-folders.
func entriesOf(dir string) (rules []rule) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		k := shown
		if entry.IsDir() && entry.Name()[0] == '.' {
			k = discarded
		}
		found := rulesFor(k, filepath.Join(dir, entry.Name()))
		rules = append(rules, found[:min(len(found), 1)]...) // of a link, only the link
	}
	return rules
}

func mountPoints() (paths []string) {
	text, _ := os.ReadFile("/proc/self/mountinfo") // without it, a folder with mounts below it is read-only
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 4 {
			paths = append(paths, unescape.Replace(fields[4]))
		}
	}
	return paths
}

func holdsMounts(dir string, mounts []string) bool {
	return slices.ContainsFunc(mounts, func(mount string) bool { return mount != dir && fspath.Inside(mount, dir) })
}
