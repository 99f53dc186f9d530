// Package fspath answers the two questions about paths that the host's guards rest on:
// whether one lies inside a folder, and where its symbolic links lead.
// It also lists folders for the searches of a work tree.
package fspath

import (
	"path/filepath"
	"strings"
)

// Inside reports whether path is dir or lies below it. It compares names, and follows no link.
func Inside(path, dir string) bool {
	_, inside := Rel(path, dir)
	return inside
}

// Rel returns path as seen from dir, if it is [Inside] it. The folder itself is ".".
func Rel(path, dir string) (rel string, inside bool) {
	if filepath.IsAbs(path) != filepath.IsAbs(dir) || path == "" || dir == "" {
		return "", false
	}
	path, dir = filepath.Clean(path), filepath.Clean(dir)
	if path == dir {
		return ".", true
	}
	if dir == "." {
		return path, filepath.IsLocal(path)
	}
	rel, inside = strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	if !inside || !filepath.IsLocal(rel) {
		return "", false
	}
	return rel, true
}
