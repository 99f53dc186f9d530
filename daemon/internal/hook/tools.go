package hook

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

type arguments map[string]any

var (
	pathKeys = []string{"file_path", "notebook_path", "path", "filePath", "absolute_path", "target_file"}
	dirKeys  = []string{"dir_path", "directory", "working_directory", "workdir", "cwd"}
)

// texts returns the strings under keys, those in lists included. Every key
// counts, so that a harmless path under one can't cover for another.
func (a arguments) texts(keys ...string) (found []string) {
	for _, key := range keys {
		list, isList := a[key].([]any)
		if !isList {
			list = []any{a[key]}
		}
		for _, item := range list {
			if s, ok := item.(string); ok && s != "" {
				found = append(found, s)
			}
		}
	}
	return found
}

// calls returns what a tool would do. Each Cwd is relative to the agent's.
func calls(tool string, a arguments) ([]policy.Call, error) {
	var found []policy.Call
	switch name := strings.ToLower(tool); name {
	case "write", "write_file", "create":
		found = onPaths(policy.Call{Tool: policy.Write}, a.texts(pathKeys...))
	case "edit", "multiedit", "notebookedit", "replace", "strreplace", "str_replace_editor":
		if name == "str_replace_editor" && a["command"] == "view" {
			return calls("view", a)
		}
		if found = onPaths(policy.Call{Tool: policy.Edit}, a.texts(pathKeys...)); found == nil {
			found = patches(a) // Copilot reports its patches as Edit
		}
	case "delete":
		found = removals(a.texts(pathKeys...))
	case "apply_patch", "applypatch":
		found = patches(a)
	case "exec", "bash", "powershell", "shell", "run_shell_command", "shell_command", "exec_command", "local_shell":
		found = commands(a)
	case "monitor": // it may watch a socket instead
		return commands(a), nil
	case "save_memory":
		return []policy.Call{{Tool: policy.Write, Path: "~/.gemini/GEMINI.md"}}, nil
	case "read", "read_file", "notebookread", "view", "view_image":
		found = onPaths(policy.Call{Tool: policy.Read}, a.texts(pathKeys...))
	case "read_many_files":
		return onPaths(policy.Call{Tool: policy.Read}, fixedParts(a.texts("paths", "include"))), nil
	case "grep", "rg", "grep_search", "search_file_content", "glob", "ls", "list_directory":
		paths := a.texts(slices.Concat(pathKeys, dirKeys, []string{"paths"})...)
		if paths == nil {
			paths = []string{""} // the working folder
		}
		return onPaths(policy.Call{Tool: policy.Read}, paths), nil
	default:
		return guess(tool, a), nil
	}
	if found == nil {
		return nil, errors.New("its path, command or patch is missing")
	}
	return found, nil
}

func onPaths(c policy.Call, paths []string) (found []policy.Call) {
	for _, c.Path = range paths[:min(len(paths), maxCalls+1)] { // one more shows that there are too many
		found = append(found, c)
	}
	return found
}

// fixedParts cuts each glob back to the folder in which it searches.
func fixedParts(globs []string) []string {
	for i, glob := range globs {
		if wild := strings.IndexAny(glob, "*?[{"); wild >= 0 {
			globs[i] = glob[:strings.LastIndexByte(glob[:wild], '/')+1]
		}
	}
	return globs
}

// removals are judged as a command, which covers a folder's contents too.
func removals(paths []string) []policy.Call {
	if paths == nil {
		return nil
	}
	return []policy.Call{{Tool: policy.Exec, Command: "rm -r -- " + quoted(paths)}}
}

func patches(a arguments) (found []policy.Call) {
	for _, text := range a.texts("input", "patch", "command") {
		found = append(found, policy.Call{Tool: policy.ApplyPatch, Input: text})
	}
	return found
}

func commands(a arguments) (found []policy.Call) {
	dirs := a.texts(dirKeys...)
	if dirs == nil {
		dirs = []string{""}
	}
	for _, key := range []string{"command", "cmd"} {
		words := a.texts(key)
		if words == nil {
			continue
		}
		command := words[0]
		if _, isArgv := a[key].([]any); isArgv {
			command = quoted(words)
		}
		for _, dir := range dirs {
			found = append(found, policy.Call{Tool: policy.Exec, Command: command, Cwd: dir})
		}
	}
	return found
}

func quoted(words []string) string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(out, " ")
}

// guess judges a tool that we don't know, such as an MCP server's, by the words
// in its name and in its arguments' names.
func guess(tool string, a arguments) (found []policy.Call) {
	onForge := a["owner"] != nil && a["repo"] != nil
	if i := strings.LastIndex(tool, "__"); i >= 0 {
		tool = tool[i+2:] // a server's name says nothing of one tool
	}
	name := wordsOf(tool)
	if name.has("exec", "execute", "run", "shell", "bash", "command", "terminal", "process") {
		found = commands(a)
	}
	removes, moves, copies := name.has("delete", "remove", "rm", "unlink"), name.has("move", "rename", "mv"), name.has("copy", "cp")
	writes := moves || copies || name.has("write", "edit", "create", "append", "patch", "replace", "save", "insert", "update", "modify", "download")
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
			if len(words) == 0 || !words[len(words)-1:].has("path", "paths", "file", "files", "filename", "filepath", "dir", "directory") &&
				(!moves && !copies || !source && !words.has("destination", "dest", "dst", "target", "to")) {
				continue
			}
			switch paths := arguments(object).texts(key); {
			case onForge && !name.has("download", "upload") && !words.has("local", "output") && !slices.ContainsFunc(paths, filepath.IsAbs): // not this host's
			case words.has("repo", "repository", "project", "root", "working"): // where it works, not what on
			case removes, moves && source:
				found = append(found, removals(paths)...)
			case writes && !source:
				found = append(found, onPaths(policy.Call{Tool: policy.Write}, paths)...)
			default:
				found = append(found, onPaths(policy.Call{Tool: policy.Read}, paths)...)
			}
		}
	}
	visit(map[string]any(a))
	return found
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
