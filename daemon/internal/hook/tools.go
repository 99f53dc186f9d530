package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

type arguments map[string]any

// texts returns the strings under keys, those in lists included. Every key
// counts, so that an allowed path under one can't cover for another.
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

func (a arguments) paths() []string {
	return a.texts(agent.Collect(func(known *agent.Agent) []string { return known.Tools.PathArguments })...)
}

func (a arguments) dirs() []string {
	return a.texts(agent.Collect(func(known *agent.Agent) []string { return known.Tools.DirArguments })...)
}

// calls returns what a tool would do. Each Cwd is relative to the agent's.
func calls(tool string, a arguments) ([]policy.Call, error) {
	action, owner := agent.FindTool(tool)
	if action == agent.EditOrView && a["command"] == "view" {
		action = agent.Read
	}
	var found []policy.Call
	switch action {
	case agent.Write:
		found = onPaths(policy.Write, a.paths())
	case agent.Edit, agent.EditOrView:
		found = onPaths(policy.Edit, a.paths())
		if found == nil {
			found = patches(a)
		}
	case agent.Delete:
		found = removals(a.paths())
	case agent.Patch:
		found = patches(a)
	case agent.Exec:
		found = commands(a)
	case agent.MayExec:
		return commands(a), nil
	case agent.Remember:
		found = onPaths(policy.Write, []string{owner.Tools.Memory})
	case agent.Read:
		found = onPaths(policy.Read, a.paths())
	case agent.ReadGlobs:
		return onPaths(policy.Read, fixedParts(a.texts("paths", "include"))), nil
	case agent.Search:
		paths := slices.Concat(a.paths(), a.dirs(), a.texts("paths"))
		if len(paths) == 0 {
			paths = []string{""} // the working folder
		}
		found = onPaths(policy.Read, paths)
	default:
		return guess(tool, a), nil
	}
	if found == nil {
		return nil, errors.New("its path, command or patch is missing")
	}
	return found, nil
}

func onPaths(tool string, paths []string) (found []policy.Call) {
	for _, path := range paths[:min(len(paths), maxCalls+1)] { // one more shows that there are too many
		found = append(found, policy.Call{Tool: tool, Path: path})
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
	dirs := a.dirs()
	if dirs == nil {
		dirs = []string{""}
	}
	for _, key := range []string{"command", "cmd"} {
		words := a.texts(key)
		if words == nil {
			continue
		}
		command := words[0]
		if list, isArgv := a[key].([]any); isArgv {
			command = quoted(argv(list))
		}
		for _, dir := range dirs {
			found = append(found, policy.Call{Tool: policy.Exec, Command: command, Cwd: dir})
		}
	}
	return found
}

// argv keeps every word in its place: with an empty one left out, a flag would take the next as its value.
func argv(list []any) []string {
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = fmt.Sprint(item)
	}
	return words
}

func quoted(words []string) string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(out, " ")
}
