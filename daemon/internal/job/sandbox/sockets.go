package sandbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// ownRuntimeDir is XDG_RUNTIME_DIR for a user who has none that a step could use.
const ownRuntimeDir = "/run/countersign/user"

// An opening is a Unix socket or a device of the host's that a step may use.
type opening struct {
	Path string
	// Links lead to it from the name that programs know. They are targets, by path.
	Links map[string]string
}

// A socketPlan says which of the host's sockets and devices a job's steps get. Each step
// looks them up anew, since a server that restarts makes a new socket.
type socketPlan struct {
	// listed are for every step, and logins for the delivery.
	listed, logins []string
	// untrusted are the folders in which a job could make a link to any socket.
	untrusted            []string
	runtimeDir, sshAgent string
}

func planSockets(o Options) socketPlan {
	p := socketPlan{listed: slices.Clone(o.Sockets), logins: loginSockets(o.Env), runtimeDir: runtimeDir(o)}
	p.untrusted = realPaths(slices.Concat(o.Writable, o.GitDirs, []string{o.WorkTree})...)
	p.sshAgent = proc.Getenv(o.Env, "SSH_AUTH_SOCK")
	for _, path := range o.Sockets {
		if err := CheckSocket(path); err != nil && o.Notef != nil {
			o.Notef("%v", err)
		}
	}
	for _, path := range slices.Concat(o.Readable, o.Writable) {
		if isSocketOrDevice(path) {
			p.listed = append(p.listed, path)
		} else if fspath.Real(path) == fspath.Real(filepath.Join(proc.Getenv(o.Env, "HOME"), ".ssh")) {
			p.listed = append(p.listed, p.sshAgent) // keys with a passphrase are no use without it
		}
	}
	return p
}

// CheckSocket reports an entry of sandbox.sockets that opens nothing.
func CheckSocket(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("sandbox.sockets: %w; start what listens there, or take it off the list", err)
	}
	if len(socketsAt(path)) == 0 {
		return fmt.Errorf("sandbox.sockets: %s is no socket or device, and holds none; a file belongs in sandbox.readable", path)
	}
	return nil
}

func isSocketOrDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && filepath.IsAbs(path) && info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0
}

// socketsAt returns path if it is a socket or a device, or else those directly in it.
func socketsAt(path string) (paths []string) {
	if isSocketOrDevice(path) {
		return []string{path}
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := os.ReadDir(path) // one that can't be listed opens nothing
	for _, entry := range entries {
		if inside := filepath.Join(path, entry.Name()); isSocketOrDevice(inside) {
			paths = append(paths, inside)
		}
	}
	return paths
}

// loginSockets returns the sockets, and folders of sockets, behind which a user keeps credentials.
func loginSockets(env []string) []string {
	userHome, usual := proc.Getenv(env, "HOME"), fmt.Sprint("/run/user/", os.Getuid())
	paths := []string{
		proc.Getenv(env, "SSH_AUTH_SOCK"), proc.Getenv(env, "VSCODE_GIT_IPC_HANDLE"),
		cmp.Or(proc.Getenv(env, "GNUPGHOME"), filepath.Join(userHome, ".gnupg")), usual + "/gnupg",
		filepath.Join(cmp.Or(proc.Getenv(env, "XDG_CACHE_HOME"), filepath.Join(userHome, ".cache")), "git/credential"),
	}
	paths = append(paths, glob(usual+"/gnupg/d.*")...) // gpg's for a GNUPGHOME of the user's choice
	for _, name := range []string{".ssh", ".ssh/agent", ".git-credential-cache", ".1password", ".bitwarden-ssh-agent.sock"} {
		paths = append(paths, filepath.Join(userHome, name))
	}
	for _, name := range []string{"bus", "keyring", "gcr", "openssh_agent", "ssh-agent.socket"} {
		paths = append(paths, filepath.Join(cmp.Or(proc.Getenv(env, "XDG_RUNTIME_DIR"), usual), name))
	}
	for address := range strings.SplitSeq(proc.Getenv(env, "DBUS_SESSION_BUS_ADDRESS"), ";") {
		for pair := range strings.SplitSeq(strings.TrimPrefix(address, "unix:"), ",") {
			if escaped, ok := strings.CutPrefix(pair, "path="); ok {
				path, _ := url.PathUnescape(escaped) // a malformed one opens nothing
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// runtimeDir returns where a step gets an empty XDG_RUNTIME_DIR: at the user's own, unless that folder has another use too.
func runtimeDir(o Options) string {
	dir := cmp.Or(realPaths(proc.Getenv(o.Env, "XDG_RUNTIME_DIR"))...)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || fspath.Inside(dir, fspath.Real(o.WorkTree)) {
		return ownRuntimeDir
	}
	for _, used := range realPaths("/tmp", "/var/tmp", "/run", "/dev/shm", o.WorkTree, o.State, proc.Getenv(o.Env, "HOME")) {
		if fspath.Inside(used, dir) {
			return ownRuntimeDir
		}
	}
	return dir
}

// openings returns the sockets and devices that a step gets.
func (p socketPlan) openings(step Step) (found []opening) {
	if step.Role == Git {
		return nil
	}
	places := p.listed
	if step.Role == Delivery {
		places = slices.Concat(places, p.logins)
	}
	for _, place := range places {
		for _, path := range socketsAt(place) {
			if o, ok := p.follow(path); ok {
				found = append(found, o)
			}
		}
	}
	return found
}

// follow finds where a socket's name leads, unless a job could have chosen that.
func (p socketPlan) follow(path string) (opening, bool) {
	route, err := fspath.Follow(path, fspath.OnDisk)
	if err != nil {
		return opening{}, false
	}
	o := opening{Path: route.End, Links: map[string]string{}}
	for _, link := range route.Links {
		o.Links[link.Path], err = os.Readlink(link.Path)
		if err != nil || slices.ContainsFunc(p.untrusted, func(dir string) bool { return fspath.Inside(link.Path, dir) }) {
			return opening{}, false
		}
	}
	return o, true
}

// variables returns what tells a step's programs of their runtime folder, and of ssh's agent if that is open.
func (p socketPlan) variables(opened []opening) []string {
	env := []string{"XDG_RUNTIME_DIR=" + p.runtimeDir}
	if slices.ContainsFunc(opened, func(o opening) bool { return p.sshAgent != "" && o.Path == fspath.Real(p.sshAgent) }) {
		env = append(env, "SSH_AUTH_SOCK="+p.sshAgent)
	}
	return env
}

// rules hides the sockets that the host has now, through which Docker or systemd would run
// anything. A read-only mount doesn't stop a connection. Openings are mounted over these.
func (p socketPlan) rules() []rule {
	rules := []rule{{Kind: emptied, Path: p.runtimeDir}}
	table, _ := os.ReadFile("/proc/net/unix") // without /proc there is no sandbox
	seen := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); ok && !seen[path] {
			seen[path] = true
			if info, err := os.Stat("/" + path); err == nil && info.Mode().Type() == os.ModeSocket {
				rules = append(rules, rule{Kind: hidden, Path: fspath.Real("/" + path)})
			}
		}
	}
	return rules
}

// sockets empties /run, where most of the host's sockets are, and offers the hook's there.
func sockets(o Options) []rule {
	rules := append(keptInRun("/etc/resolv.conf", "/run/current-system"), rule{Kind: emptied, Path: "/run"})
	if hook := rulesFor(shown, o.Hook); len(hook) > 0 {
		rules = append(rules, rule{Kind: shown, Path: HookSocket, Source: endOf(hook)})
	}
	return rules
}

// keptInRun shows those of the paths that lie in /run, or lead there.
func keptInRun(paths ...string) (rules []rule) {
	for _, path := range paths {
		if found := rulesFor(shown, path); len(found) > 0 && fspath.Inside(filepath.Dir(endOf(found)), "/run") {
			rules = append(rules, found...)
		} else if len(found) > 0 && fspath.Inside(path, "/run") {
			rules = append(rules, rule{Kind: shown, Path: path, Source: endOf(found)})
		}
	}
	return rules
}
