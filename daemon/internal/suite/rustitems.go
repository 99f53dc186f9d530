package suite

import (
	"strings"
	"unicode/utf8"
)

var (
	rawString  = lazily(`^r(#*)"`)
	rustModule = lazily(`^(?:pub\s*(?:\([^)]*\))?\s*)?mod\s+(\w+)\s*([;{])`)
	rustName   = lazily(`\b(mod|fn|macro_rules!)\s*(\w+)`)
	// testAttribute finds #[test] and its like, and a condition on test.
	testAttribute = lazily(`#\s*\[\s*((\w+::)*(test|rstest|test_case|quickcheck)\b|cfg\s*\(\s*(all\s*\(([^()]*,)?\s*)?test\b)`)
	// An inner condition can drop a whole module from the tests' build, and a macro can take the place of an assertion.
	affectsTests = lazily(`(?s)^(#\s*!\s*\[\s*(cfg_attr\s*\(.*\b)?(cfg\s*[(\[{]|path\s*=|no_main\b)|` +
		`macro_rules\s*!\s*(assert(_eq|_ne)?|panic)\b)`)
	innerAttribute = lazily(`^#!\s*\[`)
	// passedOver keeps each offset as it is.
	passedOver = strings.NewReplacer("\v", " ", "\f", " ", "\u0085", "  ", "\u200e", "   ", "\u200f", "   ", "\u2028", "   ",
		"\u2029", "   ", "r#", "  ")
)

// A rustItem is a declaration in a module, with its attributes. Its offsets are in the file.
type rustItem struct {
	start, end int
	// module is the path of the inline module that it is in.
	module string
	// attributes and code are without comments and the insides of literals.
	attributes, code string
}

func (i rustItem) isTest() bool {
	return testAttribute().MatchString(i.attributes) || affectsTests().MatchString(i.code)
}

// key is the same for two versions of an item.
func (i rustItem) key() string {
	head, _, _ := strings.Cut(i.code, "{")
	if m := rustName().FindStringSubmatch(head); m != nil {
		return i.module + " " + m[1] + " " + m[2]
	}
	return i.module + " " + strings.Join(strings.Fields(head), " ")
}

// A rustFile is a file's items, with those of its inline modules in place of the modules, unless these are for tests.
type rustFile struct {
	text  string
	items []rustItem
	// ends has the offset at which each module ends.
	ends map[string]int
}

func parseRust(text string) rustFile {
	f := rustFile{text: text, ends: map[string]int{}}
	f.scan(blankLiterals(text), len(text)-len(strings.TrimPrefix(text, byteOrderMark)), len(text), "")
	return f
}

func (f *rustFile) scan(code string, at, end int, module string) {
	f.ends[module] = end
	skipSpace := func(i int) int { return end - len(strings.TrimLeft(code[i:end], " \t\r\n")) }
	for at = skipSpace(at); at < end; at = skipSpace(at) {
		start := at
		isInner := func() bool { return code[at] == '#' && strings.HasPrefix(code[skipSpace(at+1):end], "!") }
		for at < end && code[at] == '#' && !isInner() {
			at = skipSpace(itemEnd(code[:end], at, "]"))
		}
		body, closers := at, ";}"
		if at < end && isInner() {
			closers = "]"
		}
		at = itemEnd(code[:end], at, closers)
		if next := skipSpace(at); next < end && code[next] == ';' {
			at = next + 1
		}
		item := rustItem{start, at, module, code[start:body], code[body:at]}
		m := rustModule().FindStringSubmatch(item.code)
		isPlain := !item.isTest() && !strings.Contains(item.attributes, "cfg")
		if m != nil && m[2] == "{" && code[at-1] == '}' && isPlain && strings.Count(module, "/") < maxNesting {
			f.scan(code, body+len(m[0]), at-1, module+"/"+m[1])
		} else {
			f.items = append(f.items, item)
		}
	}
}

// itemEnd returns the offset after the first of some characters that is outside all brackets.
func itemEnd(code string, at int, closers string) int {
	for depth := 0; at < len(code); at++ {
		switch code[at] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if depth <= 0 && strings.IndexByte(closers, code[at]) >= 0 {
			return at + 1
		}
	}
	return at
}

// blankLiterals returns Rust with spaces in place of its comments, strings and characters,
// and of all else that the compiler passes over: odd white space, the r# before a name, and a #! line.
func blankLiterals(text string) string {
	code := []byte(text)
	for i := 0; i < len(text); i++ {
		if n := literalLength(text[i:]); n > 0 {
			copy(code[i:], strings.Repeat(" ", n))
			i += n - 1
		}
	}
	blanked := passedOver.Replace(string(code))
	start := len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	if line, _, _ := strings.Cut(text[start:], "\n"); strings.HasPrefix(line, "#!") && !innerAttribute().MatchString(blanked[start:]) {
		end := start + len(line)
		return text[:start] + strings.Repeat(" ", len(line)) + blankLiterals("\n" + text[end:])[1:]
	}
	return blanked
}

// literalLength returns the length of the comment or literal at the start of text, or 0.
func literalLength(text string) int {
	through := func(from int, closer string) int {
		if i := strings.Index(text[from:], closer); i >= 0 {
			return from + i + len(closer)
		}
		return len(text)
	}
	switch {
	case strings.HasPrefix(text, "//"):
		return through(2, "\n")
	case strings.HasPrefix(text, "/*"):
		for i, depth := 2, 1; i < len(text); i++ {
			if strings.HasPrefix(text[i:], "/*") {
				depth, i = depth+1, i+1
			} else if strings.HasPrefix(text[i:], "*/") {
				depth, i = depth-1, i+1
			}
			if depth == 0 {
				return i + 1
			}
		}
		return len(text)
	case strings.HasPrefix(text, `r"`) || strings.HasPrefix(text, "r#"):
		if m := rawString().FindStringSubmatch(text); m != nil {
			return through(len(m[0]), `"`+m[1])
		}
	case text[0] == '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i + 1
			}
		}
		return len(text)
	case strings.HasPrefix(text, `'\`) && len(text) > 3:
		return through(3, "'")
	case text[0] == '\'': // a character, or else a lifetime
		if _, size := utf8.DecodeRuneInString(text[1:]); strings.HasPrefix(text[1+size:], "'") {
			return size + 2
		}
	}
	return 0
}
