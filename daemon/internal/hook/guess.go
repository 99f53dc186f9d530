package hook

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

// guess judges a tool that we don't know, such as an MCP server's, by the words
// in its name and in its arguments' names.
func guess(tool string, a arguments) (found []policy.Call) {
	onForge := a["owner"] != nil && a["repo"] != nil
	name := wordsOf(withoutServer(tool))
	if name.has("exec", "execute", "run", "shell", "bash", "command", "terminal", "process") {
		found = commands(a)
	}
	removes, moves, copies := name.has("delete", "remove", "rm", "unlink"), name.has("move", "rename", "mv"), name.has("copy", "cp")
	writes := moves || copies ||
		name.has("write", "edit", "create", "append", "patch", "replace", "save", "insert", "update", "modify", "download")
	var visit func(value any)
	visit = func(value any) {
		if list, ok := value.([]any); ok {
			for _, item := range list {
				visit(item)
			}
		}
		object, _ := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			visit(object[key])
			words := wordsOf(key)
			source := words.has("source", "src", "from", "old")
			isPath := words[max(len(words)-1, 0):].has("path", "paths", "file", "files", "filename", "filepath", "dir", "directory")
			isOperand := (moves || copies) && (source || words.has("destination", "dest", "dst", "target", "to"))
			if !isPath && !isOperand {
				continue
			}
			paths := arguments(object).texts(key)
			local := name.has("download", "upload") || words.has("local", "output") || slices.ContainsFunc(paths, filepath.IsAbs)
			switch {
			case onForge && !local:
			case words.has("repo", "repository", "project", "root", "working"): // where it works, not what on
			case removes, moves && source:
				found = append(found, removals(paths)...)
			case writes && !source:
				found = append(found, onPaths(policy.Write, paths)...)
			default:
				found = append(found, onPaths(policy.Read, paths)...)
			}
		}
	}
	visit(map[string]any(a))
	return found
}

// withoutServer cuts a server's name, which says nothing of one tool, from mcp__server__tool or mcp_server_tool.
// In the second form the server's name may have more parts, and those stay.
func withoutServer(tool string) string {
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		return tool[i+2:]
	}
	if parts := strings.SplitN(tool, "_", 3); len(parts) == 3 && parts[0] == "mcp" {
		return parts[2]
	}
	return tool
}

type words []string

// wordsOf splits snake_case, kebab-case and camelCase.
func wordsOf(name string) words {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func (w words) has(wanted ...string) bool {
	return slices.ContainsFunc(w, func(word string) bool { return slices.Contains(wanted, word) })
}
