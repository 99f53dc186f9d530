package shell

import (
	"strconv"
	"strings"
)

func applyPatch(c *call) {
	text, strip := "", -1
	switch {
	case !c.changes():
		return
	case c.name == "patch" && len(c.operands) > 0:
		if !c.has(c.writes) {
			c.affect(Write, nil, c.operand(0))
		}
		return
	case strings.Contains(c.operand(0), "\n"):
		text = c.operand(0)
	default:
		text = c.text(c.open(c.value("-i --input") + c.operand(0)))
	}
	if n, err := strconv.Atoi(c.value("-p")); err == nil {
		strip = n
	}
	effects, err := Patched(text, strip)
	require(err == nil, errPatch)
	for _, e := range effects {
		c.affect(e.Op, nil, e.Path)
	}
}

// Patched returns the effects of a unified diff or of apply_patch's format, with paths as the patch gives them. It drops
// strip leading folders from a diff's names; a negative strip drops just git's a/ and b/. Its error is a Limit.
func Patched(text string, strip int) (effects []Effect, err error) {
	add := func(op Op, path string) {
		if path != "" && path != "/dev/null" && (len(effects) == 0 || effects[len(effects)-1].Path != path) {
			effects = append(effects, Effect{Op: op, Path: path})
		}
	}
	previous, inUpdate := "", false
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		// In an update, a line that starts with a space is context, unless the whole patch is indented.
		verb, path, _ := strings.Cut(strings.TrimSpace(line), ":")
		if inUpdate && strings.HasPrefix(line, " ***") {
			verb = ""
		}
		switch {
		case verb == "*** Add File", verb == "*** Update File":
			inUpdate = verb == "*** Update File" && line[0] == '*'
			add(Write, strings.TrimSpace(path))
		case verb == "*** Move to":
			add(Write, strings.TrimSpace(path))
		case verb == "*** Delete File":
			add(Remove, strings.TrimSpace(path))
		case strings.HasPrefix(line, "+++ ") && strings.HasPrefix(previous, "--- "):
			// Of two names, as in `diff AGENTS.md copy`, either may be the one that is patched.
			add(Write, diffName(previous[4:], strip))
			add(Write, diffName(line[4:], strip))
		case strings.HasPrefix(line, "diff --git "): // a rename, or a change of mode, has no other header
			from, to, _ := strings.Cut(line[len("diff --git "):], " b/")
			add(Write, diffName(from, strip))
			add(Write, diffName("b/"+to, strip))
		}
		if len(effects) > maxPatched {
			return nil, errPatch
		}
		previous = line
	}
	return effects, nil
}

func diffName(field string, strip int) string {
	path, _, _ := strings.Cut(strings.TrimSpace(field), "\t")
	if plain, err := strconv.Unquote(path); err == nil {
		path = plain
	}
	if strip < 0 && (strings.HasPrefix(path, "a/") || strings.HasPrefix(path, "b/")) {
		strip = 1
	}
	for ; strip > 0 && path != "/dev/null" && strings.Contains(path, "/"); strip-- {
		_, path, _ = strings.Cut(path, "/")
	}
	return path
}
