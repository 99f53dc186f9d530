// Package patch lists the files that a patch changes.
package patch

import (
	"strconv"
	"strings"
)

// MaxFiles is the most files that a patch may name. A list ends soon after it passes that.
const MaxFiles = 20_000

// A File is one that a patch names.
type File struct {
	Path string
	// Removed is set when the file is deleted or renamed away.
	Removed bool
}

// Envelope reads the apply_patch format, which starts "*** Begin Patch".
func Envelope(text string) []File {
	var files []File
	inUpdate := false
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if len(files) > MaxFiles {
			break
		}
		// In an update, a line that starts with a space is context, unless the whole patch is indented.
		header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !isHeader || inUpdate && strings.HasPrefix(line, " ***") {
			continue
		}
		verb, path, _ := strings.Cut(header, ":")
		if path = strings.TrimSpace(path); path == "" {
			continue
		}
		switch verb {
		case "Add File", "Update File", "Delete File":
			inUpdate = verb == "Update File" && line[0] == '*'
			files = append(files, File{path, verb == "Delete File"})
		case "Move to":
			files = append(files, File{Path: path})
		}
	}
	return files
}

// Diff reads a unified, context or git diff, and drops strip leading folders
// from each name. A negative strip drops just git's a/ and b/.
func Diff(text string, strip int) []File {
	var files []File
	add := func(field string, strip int, removed bool) {
		if path := name(field, strip); path != "" {
			files = append(files, File{path, removed})
		}
	}
	var previous string
	var before, after int // the lines left in a hunk, whose text may look like a header
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if len(files) > MaxFiles {
			break
		}
		line = strings.TrimRight(line, "\r\n")
		switch {
		case strings.HasPrefix(line, "@@ -"):
			from, to, _ := strings.Cut(line, " +")
			to, _, _ = strings.Cut(to, " ")
			before, after = length(from), length(to)
		case before > 0 && strings.HasPrefix(line, "-"):
			before--
			line = ""
		case after > 0 && strings.HasPrefix(line, "+"):
			after--
		case line == "" || line[0] == ' ':
			before, after = before-1, after-1
		case strings.HasPrefix(line, "+++ "):
			// Of two names, as in `diff AGENTS.md copy`, either may be the one that is patched.
			if from, ok := strings.CutPrefix(previous, "--- "); ok {
				add(from, strip, strings.HasPrefix(line, "+++ /dev/null"))
			}
			add(line[4:], strip, false)
		case strings.HasPrefix(line, "--- ") && strings.HasPrefix(previous, "*** ") && !strings.HasSuffix(previous, "****"):
			add(previous[4:], strip, false)
			add(line[4:], strip, false)
		case strings.HasPrefix(line, "diff --git "):
			before, after = 0, 0
			// A change of mode, or of binary content, has no other header.
			if i := max(strings.LastIndex(line, " b/"), strings.LastIndex(line, ` "b/`)); i >= 0 {
				add(line[i+1:], strip, false)
			}
		case strings.HasPrefix(line, "rename from "):
			add(line[len("rename from "):], max(0, strip-1), true)
		case strings.HasPrefix(line, "rename to "), strings.HasPrefix(line, "copy to "):
			_, to, _ := strings.Cut(line, " to ")
			add(to, max(0, strip-1), false)
		}
		previous = line
	}
	return files
}

// length reads the count in a hunk's "start,count".
func length(span string) int {
	_, count, _ := strings.Cut(span, ",")
	if n, err := strconv.Atoi(count); err == nil {
		return n
	}
	return 1
}

func name(field string, strip int) string {
	path, _, _ := strings.Cut(field, "\t")
	path = strings.TrimSpace(path)
	if plain, err := strconv.Unquote(path); err == nil {
		path = plain
	}
	if path == "/dev/null" {
		return ""
	}
	if strip < 0 && (strings.HasPrefix(path, "a/") || strings.HasPrefix(path, "b/")) {
		strip = 1
	}
	for ; strip > 0 && strings.Contains(path, "/"); strip-- {
		_, path, _ = strings.Cut(path, "/")
	}
	return path
}
