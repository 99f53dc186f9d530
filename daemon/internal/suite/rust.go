package suite

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

var (
	rustTestName = lazily(`\bfn\s+\w+`)
	// redirects finds the attributes that leave a module out, or take it from another file.
	redirects = lazily(`\b(cfg|cfg_attr|path)\b`)
)

func (f rustFile) source(i rustItem) string { return f.text[i.start:i.end] }

func (f rustFile) tests() []rustItem {
	return slices.DeleteFunc(slices.Clone(f.items), func(i rustItem) bool { return !i.isTest() })
}

// declared returns the name of the module that an item takes from another file, or "".
func (i rustItem) declared() string {
	if m := rustModule().FindStringSubmatch(i.code); m != nil && m[2] == ";" {
		return m[1]
	}
	return ""
}

// judgeRust puts the reviewed test items back into a source file, with the declarations of the modules that have some.
func (c *comparison) judgeRust(name string) (merged []byte, inSuite bool) {
	from := name
	if other, moved := c.rustMoves[name]; moved {
		if c.reviewed.has(name) {
			return nil, false
		}
		from = other
	}
	reviewed, job := parseRust(c.reviewed.raw(from)), parseRust(c.job.raw(name))
	wanted, needed := reviewed.tests(), map[string]bool{}
	for _, i := range reviewed.items {
		if i.declared() != "" && !i.isTest() && c.mustDeclare(from, reviewed, job, i) {
			wanted, needed[i.key()] = append(wanted, i), true
		}
	}
	got := slices.DeleteFunc(slices.Clone(job.items), func(i rustItem) bool { return !i.isTest() && !needed[i.key()] })
	isSame := func(a, b rustItem) bool {
		return a.module == b.module && strings.ReplaceAll(reviewed.source(a), "\r", "") == strings.ReplaceAll(job.source(b), "\r", "")
	}
	switch {
	case slices.EqualFunc(wanted, got, isSame):
		return nil, false
	case c.job.has(name) && !c.job.isFile(name):
		return nil, true
	}
	return append([]byte{}, replaceItems(job, got, reviewed, wanted)...), true
}

// replaceItems returns the job's text with the wanted items of the reviewed file in place of those that it got.
func replaceItems(job rustFile, got []rustItem, reviewed rustFile, wanted []rustItem) string {
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	places := map[string][]int{}
	for n, i := range got {
		edits, places[i.key()] = append(edits, edit{i.start, i.end, ""}), append(places[i.key()], n)
	}
	for _, i := range wanted {
		key, text := i.key(), reviewed.source(i)
		end, hasModule := job.ends[i.module]
		switch {
		case len(places[key]) > 0:
			edits[places[key][0]].text, places[key] = text, places[key][1:]
		case strings.HasPrefix(i.code, "#"): // an inner attribute that the job dropped only left things out
		case hasModule:
			edits = append(edits, edit{end, end, "\n" + text + "\n"})
		default: // its module is gone, so it is likely not to compile, as it shouldn't
			edits = append(edits, edit{len(job.text), len(job.text), "\n" + text + "\n"})
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	copied := 0
	for _, e := range edits {
		out.WriteString(job.text[copied:e.start] + e.text)
		copied = e.end
	}
	return out.String() + job.text[copied:]
}

// mustDeclare reports whether the job has dropped or redirected the declaration of a module that has reviewed tests.
func (c *comparison) mustDeclare(file string, reviewed, job rustFile, declaration rustItem) bool {
	for _, i := range job.items {
		if i.declared() == declaration.declared() && i.module == declaration.module {
			attributes := func(f rustFile, i rustItem) string { return strings.TrimSpace(f.source(i)[:len(i.attributes)]) }
			if !redirects().MatchString(i.attributes) || attributes(job, i) == attributes(reviewed, declaration) {
				return false
			}
		}
	}
	return c.moduleHasTests(file, declaration)
}

func (c *comparison) moduleHasTests(file string, declaration rustItem) bool {
	dir := path.Dir(file)
	if s := stem(file); s != "lib" && s != "main" && s != "mod" {
		dir = path.Join(dir, s)
	}
	base := path.Join(dir, declaration.module, declaration.declared())
	found, complete := c.reviewed.below(base)
	return !complete || slices.ContainsFunc(append(found, base+".rs"), func(name string) bool {
		return path.Ext(name) == ".rs" && c.rustMoves[name] == "" && len(parseRust(c.reviewed.raw(name)).tests()) > 0
	})
}

// movedRustTests pairs, both ways, each removed file that has tests with a new module that has tests of all the same names.
func (c *comparison) movedRustTests() map[string]string {
	var removed, added []string
	declared, testsOf := map[string]bool{}, map[string][]string{}
	for _, name := range c.changed {
		if path.Ext(name) != ".rs" || isTest(name) {
			continue
		}
		f := parseRust(c.job.raw(name))
		for _, i := range f.items {
			declared[i.declared()] = declared[i.declared()] || !redirects().MatchString(i.attributes)
		}
		switch {
		case !c.job.has(name):
			removed, f = append(removed, name), parseRust(c.reviewed.raw(name))
		case !c.reviewed.has(name):
			added = append(added, name)
		}
		for _, i := range f.tests() {
			testsOf[name] = append(testsOf[name], rustTestName().FindAllString(i.code, -1)...)
		}
	}
	moduleOf := func(name string) string { return strings.TrimSuffix(strings.TrimSuffix(name, ".rs"), "/mod") }
	moves := map[string]string{}
	for _, from := range removed {
		for _, to := range added {
			isBuilt := moduleOf(from) == moduleOf(to) || declared[path.Base(moduleOf(to))]
			lacks := func(test string) bool { return !slices.Contains(testsOf[to], test) }
			if isBuilt && moves[to] == "" && len(testsOf[from]) > 0 && !slices.ContainsFunc(testsOf[from], lacks) {
				moves[from], moves[to] = to, from
				break
			}
		}
	}
	return moves
}
