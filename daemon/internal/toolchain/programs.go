package toolchain

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const (
	// systemFolders are shown to every step. packagedFolders are long, and link only to those.
	systemFolders   = `/usr /usr/* /bin /bin/* /sbin /sbin/* /lib /lib/* /lib64 /lib64/* /etc /etc/*`
	packagedFolders = `/usr/bin /usr/sbin /bin /sbin`
	// programFolders are the names of folders that are meant for programs alone.
	programFolders = `bin sbin .bin shims condabin`

	// prefixParts are what programs use of the folder above their bin. A tool's login is often there too, so it isn't opened whole.
	prefixParts = `bin lib lib64 libexec include share pyvenv.cfg`
	// widePrefixParts are those of a folder such as ~/.local.
	widePrefixParts = `lib/python* lib/node_modules lib/*.so*`
	// condaParts are those of conda's. The rest of an environment may hold the passwords that activating it sets.
	condaParts = `conda-meta/history ssl/cacert.pem ssl/cert.pem ssl/openssl.cnf etc/profile.d condabin *-conda-linux-gnu
		envs/*/bin envs/*/lib envs/*/include envs/*/share envs/*/conda-meta/history`
	// wholePrefixes are files that mark a folder as nothing but an installation: Go, a JDK, Maven, Gradle, a keg.
	wholePrefixes = `pkg/tool lib/jvm.cfg bin/m2.conf lib/plugins INSTALL_RECEIPT.json`
)

// A finder gathers a user's needs.
type finder struct {
	*user
	needs Needs
	// opened are the needs so far and the links on their way, without links. seen are the programs and prefixes looked at.
	opened, seen map[string]bool
}

// open makes a path readable, unless it is missing, planted or wide.
func (f *finder) open(path string) {
	route, ok := f.follow(path)
	if !ok || !f.exists(path) || f.wide(route.End) {
		return
	}
	if f.shown(route.End) && !slices.ContainsFunc(route.Links, func(l fspath.Link) bool { return !f.shown(l.Path) }) {
		return
	}
	f.opened[route.End] = true
	f.needs.Readable = append(f.needs.Readable, path)
}

func (f *finder) cache(path string) {
	if route, ok := f.follow(path); ok && !f.wide(route.End) && !slices.Contains(f.needs.Caches, path) {
		f.opened[route.End] = true
		f.needs.Caches = append(f.needs.Caches, path)
	}
}

// hide makes a path secret, unless it is missing or planted. A job could otherwise take any folder from the next one's guard.
func (f *finder) hide(path string) {
	if _, ok := f.follow(path); ok && f.exists(path) {
		f.needs.Secret = append(f.needs.Secret, path)
	}
}

// shown reports whether a step sees a path without links already.
func (f *finder) shown(path string) bool {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if f.opened[dir] {
			return true
		}
	}
	return f.system(path)
}

func (f *finder) system(path string) bool {
	return matches(systemFolders, path) && !fspath.Inside(path, f.home)
}

// openPathFolder opens the programs in a folder on PATH. Only a folder that is meant for programs is opened whole.
func (f *finder) openPathFolder(dir string) {
	route, _ := f.follow(dir)
	if matches(packagedFolders, route.End) {
		return
	}
	// What a version manager or the system has installed needs nothing more, unless it is a link.
	managed := f.shown(route.End) && !f.seen[filepath.Dir(route.End)]
	whole := managed || matches(programFolders, filepath.Base(route.End)) && !f.wide(route.End)
	if whole {
		f.open(dir)
		f.openPrefix(route.End)
	} else if !f.wide(route.End) {
		f.open(filepath.Join(dir, "lib"))
	}
	entries, _ := os.ReadDir(route.End) // one that can't be listed has no programs
	for _, entry := range entries {
		path, dotted := filepath.Join(dir, entry.Name()), strings.HasPrefix(entry.Name(), ".")
		switch {
		case managed && entry.Type() != os.ModeSymlink:
		case !dotted && whole:
			f.openProgram(filepath.Join(route.End, entry.Name()))
		case !dotted:
			f.openProgram(path)
		case whole && !executable(path) && entry.Type() != os.ModeSymlink: // such as .env and .git
			f.hide(path)
		}
	}
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// openProgram opens a program, with what it is installed in and what it loads.
func (f *finder) openProgram(path string) {
	route, ok := f.follow(path)
	if !ok || !executable(route.End) {
		return
	}
	// A virtualenv's python is a link that finds its packages by where it lies.
	for _, l := range route.Links {
		if l.Rest == "" && f.exists(filepath.Join(l.Path, "../../pyvenv.cfg")) {
			f.openPrefix(filepath.Dir(l.Path))
		}
	}
	if !f.seen[route.End] && !f.system(route.End) {
		f.seen[route.End] = true
		dir := filepath.Dir(route.End)
		if above, _, ok := strings.Cut(route.End, "/node_modules/"); ok {
			f.open(above + "/node_modules") // its dependencies may lie beside it
		} else if isVersioned(filepath.Base(dir)) && !f.exists(dir+"/.git") {
			f.open(dir)
		}
		f.openPrefix(dir)
		f.openLoaded(route.End)
	}
	f.open(path)
}

// isVersioned reports whether a folder is named as an unpacked release is, such as zig-0.13.0.
func isVersioned(name string) bool {
	digit := func(b byte) bool { return '0' <= b && b <= '9' }
	for i := 1; i < len(name)-1; i++ {
		if name[i] == '.' && digit(name[i-1]) && digit(name[i+1]) {
			return true
		}
	}
	return false
}

// openPrefix opens the installation around a bin folder without links.
func (f *finder) openPrefix(bin string) {
	prefix := filepath.Dir(bin)
	if !matches("bin sbin condabin", filepath.Base(bin)) || f.seen[prefix] || f.shown(prefix) {
		return
	}
	f.seen[prefix] = true
	has := func(name string) bool { return f.exists(filepath.Join(prefix, name)) }
	parts := prefixParts
	switch {
	case f.wide(prefix):
		parts = widePrefixParts
	case has("conda-meta"):
		parts += " " + condaParts
	case slices.ContainsFunc(strings.Fields(wholePrefixes), has) && !has(".git"):
		parts = "."
	}
	for part := range strings.FieldsSeq(parts) {
		for _, path := range glob(prefix, part) {
			f.open(path)
		}
	}
}

// openLoaded opens a script's interpreter, or the folders where a binary looks for its libraries.
func (f *finder) openLoaded(program string) {
	file, err := os.Open(program)
	if err != nil {
		return
	}
	defer file.Close()
	head := make([]byte, 256) // all that the kernel reads
	n, _ := file.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	if rest, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		for word := range strings.FieldsSeq(string(rest)) {
			f.openProgram(word)
		}
		return
	}
	binary, err := elf.NewFile(file)
	if err != nil {
		return
	}
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(program), "${ORIGIN}", filepath.Dir(program))
	for _, tag := range []elf.DynTag{elf.DT_RUNPATH, elf.DT_RPATH} {
		lists, _ := binary.DynString(tag) // a static one has none
		for _, dir := range filepath.SplitList(origin.Replace(strings.Join(lists, ":"))) {
			f.openLibraries(filepath.Clean(dir))
		}
	}
}

// openLibraries opens only the libraries in a folder that isn't meant for them alone, such as a project's.
func (f *finder) openLibraries(dir string) {
	if matches("lib lib64", filepath.Base(dir)) && !f.wide(filepath.Dir(dir)) {
		f.open(dir)
		return
	}
	for _, path := range glob(dir, "*.so*") {
		f.open(path)
	}
}
