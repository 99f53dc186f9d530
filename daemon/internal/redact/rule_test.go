package redact

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
)

// sample writes a random text that a pattern matches, so that no token stands in this file.
func sample(r *rand.Rand, re *syntax.Regexp, out *strings.Builder) {
	switch re.Op {
	case syntax.OpLiteral:
		out.WriteString(string(re.Rune))
	case syntax.OpAnyCharNotNL:
		out.WriteByte('.')
	case syntax.OpCharClass:
		var choices []byte
		for i := 0; i < len(re.Rune); i += 2 {
			for c := max(re.Rune[i], ' '); c <= min(re.Rune[i+1], '~'); c++ {
				choices = append(choices, byte(c))
			}
		}
		out.WriteByte(choices[r.IntN(len(choices))])
	case syntax.OpAlternate:
		sample(r, re.Sub[r.IntN(len(re.Sub))], out)
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range re.Sub {
			sample(r, part, out)
		}
	case syntax.OpRepeat, syntax.OpPlus, syntax.OpStar:
		n := re.Min
		if re.Op != syntax.OpRepeat || re.Max < 0 || re.Max >= 16 && n > 0 {
			n = max(n, 16)
		}
		for range n {
			sample(r, re.Sub[0], out)
		}
	default: // what is optional, or takes no room
	}
}

func TestEveryRuleFindsItsTokens(t *testing.T) {
	const samples = 20
	r := rand.New(rand.NewPCG(1, 0))
	for _, rule := range rules {
		pattern := rule.pattern
		if rule.start == atLabel { // a hexadecimal token needs a telling name
			pattern = strings.Replace(pattern, `(?:[ \t\w.-]{0,20})`, `_key`, 1)
		}
		re, err := syntax.Parse(pattern, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		var missed []string
		for tried, left := 0, 100*samples; tried < samples; left-- {
			if left == 0 {
				t.Fatalf("%s: no match of %s has a keyword", rule.keywords, rule.pattern)
			}
			var token strings.Builder
			sample(r, re, &token)
			has := func(keyword string) bool { return strings.Contains(strings.ToLower(token.String()), keyword) }
			if !slices.ContainsFunc(strings.Fields(rule.keywords), has) {
				continue
			}
			tried++
			got := byShape("use (" + token.String() + "), please")
			if !strings.Contains(got, Marker) || !strings.HasPrefix(got, "use (") || !strings.HasSuffix(got, ", please") {
				missed = append(missed, got)
			}
		}
		// Now and then a short token reads as words.
		if len(missed) > 1 || len(missed) > 0 && rule.start == inWord {
			t.Errorf("%s: missed %d of %d, such as %q", rule.keywords, len(missed), samples, missed[0])
		}
	}
}

func TestOrdinaryTextCompilesNoRule(t *testing.T) {
	for i := range compiledRules {
		compiledRules[i].Store(nil)
	}
	String("go test -race ./sandbox/path/... && echo false >/home/dev/src/api-server/.cursor/rules/re_index.md")
	for i := range compiledRules {
		if compiledRules[i].Load() != nil {
			t.Errorf("compiled the rule for %s", rules[i].keywords)
		}
	}
}

// ownText returns this repository's manual, sources and go.sum, less the tests, which hold made-up secrets.
func ownText(t testing.TB) map[string]string {
	root, texts := os.DirFS("../../.."), map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && listed(entry.Name(), ".git testdata node_modules dist") {
			return fs.SkipDir
		}
		if !listed(path.Ext(name), ".md .go .sum .sh .yaml .json") || strings.HasSuffix(name, "_test.go") || entry.Name() == "rules.go" {
			return nil
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	})
	if err != nil || len(texts) == 0 {
		t.Fatalf("read %d files: %v", len(texts), err)
	}
	return texts
}

func TestRulesLeaveOurOwnTextAlone(t *testing.T) {
	for name, text := range ownText(t) {
		scan := ruleScan{keywordIndex: knownKeywords(), text: text}
		for i := range len(text) {
			if !scan.mayHit(i) {
				continue
			}
			if found := scan.find(i, 0); found.found() {
				t.Errorf("%s: a rule takes %q", name, text[found.from:found.to])
			}
		}
	}
}

func BenchmarkOwnText(b *testing.B) {
	var text strings.Builder
	for _, file := range ownText(b) {
		text.WriteString(file)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		String(text.String())
	}
}
