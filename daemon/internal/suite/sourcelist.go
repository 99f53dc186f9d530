package suite

import (
	"path"
	"slices"
	"strings"
)

var (
	hasSourceLists = newNames(makefiles, `*.{sh,bash}`)
	compiled       = wordSet(`.{c,cc,cpp,cxx,m,s,o,h,hpp,java,class}`)

	listWord    = lazily(`(?:\$[({]\w*[)}]|[^\s();\\])+`)
	plainPath   = lazily(`^(\$[({]\w+[)}]/)?\w[\w./-]*$`)
	library     = lazily(`^-l\w+$`)
	libraryList = lazily(`^(LDLIBS|LIBS|LDFLAGS)\b`)
)

// withNewSources returns a reviewed makefile or script with the job's changes to its lists of source files, and nothing
// else of the job's. It returns nil if there are none.
func (c *comparison) withNewSources(name string) []byte {
	if !hasSourceLists.match(name) || fixtures.match(name) || !c.reviewed.isFile(name) || !c.job.isFile(name) {
		return nil
	}
	before, after := c.reviewed.raw(name), c.job.raw(name)
	if len(before) > maxParsed || len(after) > maxParsed {
		return nil
	}
	dir, cmake := path.Dir(name), path.Ext(name) == ".txt"
	reviewed := logicalLines(before, cmake)
	inJob, candidates := map[string]bool{}, map[string][][]string{}
	known := map[string]bool{}
	for _, line := range reviewed {
		known[strings.TrimSpace(line)] = true
	}
	for _, line := range logicalLines(after, cmake) {
		inJob[strings.TrimSpace(line)] = true
		words := listWord().FindAllString(line, -1)
		if len(words) > 1 && !known[strings.TrimSpace(line)] && len(candidates[words[0]]) < maxAlike {
			candidates[words[0]] = append(candidates[words[0]], words)
		}
	}
	for i, line := range reviewed {
		first := listWord().FindString(line)
		for _, words := range candidates[first] {
			own := listWord().FindAllString(reviewed[i], -1)
			if words[1] == "+=" && len(own) > 1 && strings.HasSuffix(own[1], "=") {
				added := slices.DeleteFunc(slices.Clone(words[2:]), func(word string) bool { return slices.Contains(own, word) })
				words = append(own, added...)
			} else if inJob[strings.TrimSpace(line)] {
				continue
			}
			reviewed[i] = c.mergeList(dir, reviewed[i], words)
		}
	}
	if merged := strings.Join(reviewed, ""); merged != before {
		return []byte(merged)
	}
	return nil
}

// logicalLines splits text after each line that isn't continued, by a backslash or in CMake by an open bracket.
func logicalLines(text string, cmake bool) (lines []string) {
	start, end, open := 0, 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		open += strings.Count(line, "(") - strings.Count(line, ")")
		if end == len(text) || !strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) && (!cmake || open <= 0) {
			lines = append(lines, text[start:end])
			start, open = end, 0
		}
	}
	return lines
}

// mergeList adds to a reviewed line the sources that the job's words add, and drops those that are gone from the tree.
// If the job's words lack any other word of the line, they are another line, and it stays as it is.
func (c *comparison) mergeList(dir, line string, words []string) string {
	own := listWord().FindAllString(line, -1)
	var out strings.Builder
	copied, next := 0, 0
	// The kinds of source that the line lists already. No other kind is added to it.
	kinds := map[string]bool{}
	for _, word := range own {
		if ext := path.Ext(word); compiled[ext] || c.isCode(c.reviewed, dir, word) {
			kinds[ext], kinds["compiled"] = true, kinds["compiled"] || compiled[ext]
		}
	}
	addUpTo := func(end int) {
		for ; next < end; next++ {
			word, ext := words[next], path.Ext(words[next])
			afterFlag := isFlag(words[next-1]) && ext != ".c" && ext != ".o" // it may be the flag's value
			isListed := (kinds[ext] || kinds["compiled"] && compiled[ext]) && !afterFlag && c.isCode(c.job, dir, word)
			if isListed || library().MatchString(word) && (kinds["compiled"] || libraryList().MatchString(line)) {
				out.WriteString(" " + word)
			}
		}
	}
	for i, span := range listWord().FindAllStringIndex(line, -1) {
		at := slices.Index(words[next:], own[i])
		if at < 0 && !c.isGone(dir, own[i]) {
			return line
		}
		if at < 0 {
			out.WriteString(strings.TrimRight(line[copied:span[0]], " "))
		} else {
			addUpTo(next + at)
			next++
			out.WriteString(line[copied:span[1]])
		}
		copied = span[1]
	}
	addUpTo(len(words))
	return out.String() + line[copied:]
}

// isCode reports whether a word names a source file outside the suite, or the object that a new one compiles to.
func (c *comparison) isCode(tree *reader, dir, word string) bool {
	if !plainPath().MatchString(word) || !isSource(word) && !compiled[path.Ext(word)] {
		return false
	}
	if name := path.Join(dir, word); tree.isFile(name) {
		return !c.belongs(name)
	}
	return tree == c.job && compiled[path.Ext(word)] && c.cameOrWent()["+"+stem(word)]
}

func (c *comparison) isGone(dir, word string) bool {
	name := path.Join(dir, word)
	if c.reviewed.has(name) {
		return c.isCode(c.reviewed, dir, word) && !c.job.has(name)
	}
	return plainPath().MatchString(word) && compiled[path.Ext(word)] && c.cameOrWent()["-"+stem(word)]
}

// cameOrWent has "+" and the stem of each compiled source that the job added, and "-" with that of each one it removed.
func (c *comparison) cameOrWent() map[string]bool {
	if c.stems != nil {
		return c.stems
	}
	c.stems = map[string]bool{}
	for _, name := range c.changed {
		switch {
		case !compiled[path.Ext(name)] || c.belongs(name):
		case !c.reviewed.has(name):
			c.stems["+"+stem(name)] = true
		case !c.job.has(name):
			c.stems["-"+stem(name)] = true
		}
	}
	return c.stems
}
