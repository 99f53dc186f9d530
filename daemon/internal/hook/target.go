package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
	"github.com/countersign/countersign/shared/record"
)

// maxTarget is more than a trail keeps, and little beside the rest of a request.
const maxTarget = 64 << 10

// targetOf returns the commands and paths of a tool's calls, one a line, and the absolute paths that they write.
func targetOf(calls []policy.Call) (target string, writes []string) {
	var lines []string
	for _, c := range calls {
		var paths []string
		switch c.Tool {
		case policy.Exec:
			lines = append(lines, withoutContents(c.Command))
		case policy.ApplyPatch:
			effects, _ := shell.Patched(c.Input, -1) // one with too many files is refused
			for _, effect := range effects {
				paths = append(paths, effect.Path)
			}
		default:
			paths = []string{c.Path}
		}
		for _, path := range paths {
			lines = append(lines, under(c.Cwd, path))
			if c.Tool != policy.Read {
				writes = append(writes, filepath.Clean(under(c.Cwd, path)))
			}
		}
	}
	return record.Clip(strings.Join(slices.Compact(lines), "\n"), maxTarget), writes
}

// withoutContents leaves out of a command the text that it saves in a file or applies as a patch.
// Text that is given to any other program stays, since it may be a script.
func withoutContents(command string) string {
	if !strings.Contains(command, "<<") && !strings.Contains(command, "apply_patch") {
		return command
	}
	command = record.Shorten(command, maxTarget)
	script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return upToContents(command)
	}
	var left []cut
	piped := map[*syntax.Stmt]bool{}
	syntax.Walk(script, func(node syntax.Node) bool {
		if pipe, ok := node.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
			piped[pipe.X] = true
		}
		if s, ok := node.(*syntax.Stmt); ok && !piped[s] {
			left = append(left, contents(s, command)...)
		}
		return true
	})
	slices.SortFunc(left, func(a, b cut) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for _, c := range left {
		if c.from >= done && c.from < c.to {
			out.WriteString(command[done:c.from] + c.instead)
			done = c.to
		}
	}
	return out.String() + command[done:]
}

// upToContents ends a command that can't be parsed with the first line after which a file's text may follow.
func upToContents(command string) string {
	end := 0
	for line := range strings.Lines(command) {
		end += len(line)
		if end < len(command) && (strings.Contains(line, "<<") || strings.Contains(line, "apply_patch")) {
			return command[:end] + record.Ellipsis
		}
	}
	return command
}

// A cut is a part of a command, and what a trail has in its place.
type cut struct {
	from, to int
	instead  string
}

const leftOut = "[contents]"

// contents returns where in the command a statement has a file's text or a patch.
func contents(s *syntax.Stmt, command string) (cuts []cut) {
	call, _ := s.Cmd.(*syntax.CallExpr)
	if call == nil || len(call.Args) == 0 {
		return nil
	}
	bounds := func(n syntax.Node) (from, to int) {
		return min(int(n.Pos().Offset()), len(command)), min(int(n.End().Offset()), len(command))
	}
	from, to := bounds(call.Args[0])
	name := strings.Trim(command[from:to], "'")
	if script, ok := scriptOf(name, call.Args); ok {
		if short := withoutContents(script); short != script {
			from, to := bounds(call.Args[2])
			return []cut{{from, to, quoted([]string{short})}}
		}
	}
	toFile := slices.ContainsFunc(s.Redirs, func(r *syntax.Redirect) bool {
		return r.N == nil && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut)
	})
	gitApply := name == "git" && len(call.Args) > 1 && call.Args[1].Lit() == "apply"
	if name != "apply_patch" && name != "patch" && name != "tee" && !gitApply && (name != "cat" || !toFile) {
		return nil
	}
	for _, r := range s.Redirs {
		if r.Hdoc != nil && !runsCommands(r.Hdoc) {
			from, to := bounds(r.Hdoc) // the delimiter's line is part of it
			cuts = append(cuts, cut{from, from + strings.LastIndexByte(command[from:to], '\n'), leftOut})
		}
	}
	if name == "apply_patch" && len(call.Args) == 2 && !runsCommands(call.Args[1]) {
		from, to := bounds(call.Args[1])
		cuts = append(cuts, cut{from, to, leftOut})
	}
	return cuts
}

// scriptOf returns the script of `bash -lc 'SCRIPT'`, the form of a command that an agent gives as a list of words.
func scriptOf(name string, args []*syntax.Word) (string, bool) {
	if !slices.Contains([]string{"sh", "bash", "zsh"}, filepath.Base(name)) || len(args) != 3 {
		return "", false
	}
	var script strings.Builder
	for _, part := range args[2].Parts {
		if text, ok := part.(*syntax.SglQuoted); ok && !text.Dollar {
			script.WriteString(text.Value)
		} else if text, ok := part.(*syntax.Lit); ok && text.Value == `\'` {
			script.WriteByte('\'')
		} else {
			return "", false
		}
	}
	return script.String(), true
}

func runsCommands(word *syntax.Word) (runs bool) {
	syntax.Walk(word, func(node syntax.Node) bool {
		_, isStatement := node.(*syntax.Stmt)
		runs = runs || isStatement
		return !runs
	})
	return runs
}
