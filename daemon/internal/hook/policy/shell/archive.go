package shell

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
)

const (
	maxArchive = 32 << 20 // unpacked bytes of a tar that are searched for names; the size of a zip
	maxMembers = 20_000
)

func tarball(c *call) {
	if len(c.args) > 0 && !strings.HasPrefix(c.args[0], "-") { // tar xfC archive folder
		var args []string
		rest := c.args[1:]
		for _, letter := range c.args[0] {
			c.spend(0, 256)
			if args = append(args, "-"+string(letter)); c.takesValue("-"+string(letter)) && len(rest) > 0 {
				args, rest = append(args, rest[0]), rest[1:]
			}
		}
		c = c.newCall(c.command, c.name, append(args, rest...))
	}
	c.println(unknown)
	archive, there := cmp.Or(c.value("-f --file"), "-"), c.inside(c.value("-C --directory"))
	switch {
	case c.has("-c -r -u -A --create --append --update --delete"):
		if archive != "-" {
			c.affect(Write, archive)
			c.Files.MakeFile(c.abs(archive), func() string { return unknown })
		}
		for _, name := range c.operands {
			only := func(rel string) bool { return !ignored(c.all("--exclude"), filepath.Join(name, rel)) }
			there.report(Effect{Op: Read, Path: name, Tree: true, Only: only})
			if c.has("--remove-files") {
				there.report(Effect{Op: Remove, Path: name, Tree: true, Only: only})
			}
		}
	case c.has("-x --extract --get") && !c.has("-O --to-stdout"):
		strip, _ := strconv.Atoi(c.value("--strip-components"))
		c.affect(Read, archive)
		there.extract(c.tarMembers(archive), c.operands, c.all("--exclude"), strip)
	}
}

func unzip(c *call) {
	c.println(unknown)
	if len(c.operands) == 0 || c.has(c.unless) {
		return
	}
	wanted, excluded, strip := c.operands[1:], []string(nil), 0
	if i := slices.Index(c.args, "-x"); i >= 0 {
		excluded = c.args[i+1:]
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(excluded, name) })
	}
	if c.has("-j") {
		strip = maxDepth
	}
	c.inside(c.value("-d")).extract(c.zipMembers(c.operands[0]), wanted, excluded, strip)
}

// extract writes an archive's members into the current folder. With none listed, only the wanted ones are known.
func (f frame) extract(members, wanted, excluded []string, strip int) {
	f.opaque = true
	if members == nil {
		if members, wanted = wanted, nil; len(members) == 0 {
			f.fill(".")
		}
	}
	for _, name := range members {
		f.spend(0, 64*(len(wanted)+len(excluded)))
		if name = filepath.Clean(name); len(wanted) > 0 && !ignored(wanted, name) || ignored(excluded, name) {
			continue
		}
		parts := strings.Split(strings.TrimPrefix(name, "/"), "/")
		if name = strings.Join(parts[min(max(strip, 0), len(parts)-1):], "/"); f.kind(name) == fileview.Folder {
			f.fill(name)
		} else {
			f.affect(Write, name)
		}
	}
}

func (f frame) tarMembers(archive string) (names []string) {
	file, _ := f.Files.Open(f.abs(archive))
	if file == nil {
		return nil
	}
	defer file.Close()
	var r io.Reader = file
	switch filepath.Ext(archive) {
	case ".gz", ".tgz":
		unpacked, err := gzip.NewReader(file)
		if err != nil {
			return nil
		}
		r = unpacked
	case ".bz2":
		r = bzip2.NewReader(file)
	}
	limited := &io.LimitedReader{R: r, N: maxArchive}
	for members := tar.NewReader(limited); len(names) < maxMembers; {
		h, err := members.Next()
		if err != nil {
			break
		}
		if h.Typeflag != tar.TypeDir {
			names = append(names, h.Name)
		}
	}
	f.spend(0, int(maxArchive-limited.N)/2)
	return names
}

func (f frame) zipMembers(archive string) (names []string) {
	file, size := f.Files.Open(f.abs(archive))
	if file == nil {
		return nil
	}
	defer file.Close()
	if size > maxArchive {
		return nil
	}
	f.spend(0, int(size)/2)
	members, err := zip.NewReader(file, size)
	if err != nil {
		return nil
	}
	for _, member := range members.File[:min(len(members.File), maxMembers)] {
		if !strings.HasSuffix(member.Name, "/") {
			names = append(names, member.Name)
		}
	}
	return names
}

func zipUp(c *call) {
	for i, name := range c.operands {
		switch {
		case i == 0:
			c.affect(Write, name)
		case c.has("-m --move"):
			c.report(Effect{Op: Remove, Path: name, Tree: c.has(c.recurse)})
		default:
			c.report(Effect{Op: Read, Path: name, Tree: c.has(c.recurse)})
		}
	}
}

// compress follows gzip and its like, which put one file in another's place.
func compress(c *call) {
	c.println(unknown)
	for _, name := range c.operands {
		c.report(Effect{Op: Read, Path: name, Tree: c.has(c.recurse)})
		if c.has(c.unless) {
			continue
		}
		if !c.has("-k --keep") && !strings.HasSuffix(c.name, "zstd") || c.has("--rm") {
			c.report(Effect{Op: Remove, Path: name, Tree: c.has(c.recurse)})
		}
		if strings.Contains(c.name, "un") || c.has("-d --decompress") {
			c.affect(Write, strings.TrimSuffix(name, filepath.Ext(name)))
		}
	}
}
