package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/state"
)

var (
	// systemFolders hold the system's programs and settings. Every other folder at the top of the file system is closed.
	systemFolders = strings.Fields(`
		/bin /sbin /lib /lib32 /lib64 /libx32 /usr /usr/local /etc /opt /nix /gnu /snap /sys
		/etc/resolv.conf /etc/hosts /etc/localtime /etc/ssl/certs /etc/ssl/ca-bundle.pem
		/var/lib/ca-certificates /var/lib/dpkg /var/lib/rpm /var/lib/gems /var/lib/ghc /var/lib/texmf /var/lib/snapd/snap
		/var/lib/sss/mc /var/lib/extrausers /var/cache/fontconfig /var/empty`)

	// sshIncludes must belong to root or the user, and root's files look foreign in a user namespace.
	sshIncludes = []string{"/etc/ssh/ssh_config.d/*", "/etc/crypto-policies/back-ends/openssh.config"}
)

// planHost makes the rules that hold for every step, and those that the host's settings ask for.
func (s *Sandbox) planHost(o Options) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.always = slices.Concat(
		rulesFor(protected, o.Protected...), rulesFor(protected, self, o.State), rulesFor(shown, self),
		rulesFor(hidden, o.Hidden...), rulesFor(hidden, o.Keys...), rulesFor(masked, commonTokenFiles(o)...), sockets(o),
	)
	s.userTokens = sync.OnceValue(func() []rule { return rulesFor(masked, userTokenFiles(o)...) })
	if err := errors.Join(s.planSystem(), s.planState(state.Home{Dir: o.State})); err != nil {
		return err
	}
	if os.Getuid() != 0 {
		s.always = append(s.always, rulesFor(copied, glob(sshIncludes...)...)...)
	}
	for _, path := range o.Readable { // without one, a job only sees less
		rules, err := listed("sandbox.readable", shown, []string{path})
		if err != nil && o.Notef != nil {
			o.Notef("%v", err)
		}
		s.readable = append(s.readable, rules...)
	}
	var errs [2]error
	s.extra, errs[0] = listed("sandbox.writable", writable, o.Writable)
	_, errs[1] = listed("sandbox.hidden", hidden, o.Hidden)
	return errors.Join(errs[:]...)
}

// listed returns the rules for a setting's paths. One that is missing may be mistyped, and would open or hide nothing.
func listed(setting string, k kind, paths []string) (rules []rule, err error) {
	for _, path := range paths {
		found, err := resolve(k, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %q: %w; correct or create it, or take it off the list", setting, path, cmp.Or(errors.Unwrap(err), err))
		}
		if endOf(found) == "/" {
			return nil, fmt.Errorf("%s: %q is the whole file system; list the folders in it", setting, path)
		}
		rules = append(rules, found...)
	}
	return rules, nil
}

// planSystem closes all but the system's own folders.
func (s *Sandbox) planSystem() error {
	entries, err := os.ReadDir("/")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := "/" + entry.Name()
		if entry.IsDir() && path != "/proc" && path != "/dev" {
			s.system = append(s.system, rule{Kind: closed, Path: path})
		} else if entry.Type().IsRegular() {
			s.system = append(s.system, rule{Kind: hidden, Path: path})
		}
	}
	s.system = slices.Concat(s.system, rulesFor(shown, systemFolders...), []rule{{linked, "/var/run", "/run"}})
	return nil
}

// planState hides the secret parts of KOLO_HOME, and keeps the others from changing. What else lies there is the user's.
func (s *Sandbox) planState(h state.Home) error {
	usual := state.HomeOf(s.userHome) // the user may have a second host there
	for _, part := range state.Parts() {
		if part.Folder { // one that came later would not be covered
			if err := durable.MkdirAll(h.Path(part)); err != nil {
				return err
			}
		}
		if part.Secret {
			s.always = append(s.always, rulesFor(hidden, h.Path(part), usual.Path(part))...)
		} else {
			s.always = append(s.always, rulesFor(protected, h.Path(part))...)
		}
	}
	s.always = append(s.always, rulesFor(protected, h.ConfigFile())...)
	s.system = slices.Concat(s.system, rulesFor(closed, h.Dir), rulesFor(shown, h.ConfigFile(), h.Integrity()))
	return nil
}

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		paths = append(paths, found...)
	}
	return paths
}

// isKernels reports whether a path is one that the sandbox makes anew, such as /dev/null, which settings often name.
func isKernels(path string) bool {
	return insideAny(path, []string{"/dev", "/proc"}) && !fspath.Inside(filepath.Dir(path), "/dev/shm")
}
