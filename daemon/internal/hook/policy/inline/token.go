package inline

import (
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

type tokenKind uint8

const (
	end     tokenKind = iota
	word              // a name or a number
	quoted            // a string, without its quotes
	command           // a string in backticks that is run
	mark              // punctuation; a line's end is ";"
)

type token struct {
	kind   tokenKind
	text   string
	filled bool // a string in which variables are filled in
}

func (t token) is(text string) bool { return t.text == text && (t.kind == mark || t.kind == word) }

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80
}

func tokenise(l Language, src string) []token {
	var tokens []token
	for depth := 0; src != "" && len(tokens) <= maxTokens; {
		c, n := src[0], 1
		switch {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n' && depth > 0 && l == Python:
		case c == '#' && l != JavaScript, strings.HasPrefix(src, "//") && (l == JavaScript || l == PHP):
			line, _, _ := strings.Cut(src, "\n")
			n = len(line)
		case strings.HasPrefix(src, "/*") && (l == JavaScript || l == PHP):
			comment, _, _ := strings.Cut(src, "*/")
			n = min(len(comment)+2, len(src))
		case c == '"' || c == '\'' && l != Awk || c == '`':
			prefix := ""
			if last := len(tokens) - 1; l == Python && last >= 0 && tokens[last].kind == word && len(tokens[last].text) < 3 &&
				strings.Trim(tokens[last].text, "rbfu") == "" {
				prefix, tokens = tokens[last].text, tokens[:last]
			}
			var t token
			t, n = quotation(l, src, prefix)
			tokens = append(tokens, t)
		case isWordByte(c) || c == '@':
			for n < len(src) && isWordByte(src[n]) {
				n++
			}
			tokens = append(tokens, token{kind: word, text: src[:n]})
		case c == '\n':
			tokens = append(tokens, token{kind: mark, text: ";"})
		default:
			if len(src) > 1 && wordlist.Has(":: -> => == != >> <= >= += =~", src[:2]) {
				n = 2
			}
			if strings.IndexByte("([{", c) >= 0 {
				depth++
			} else if strings.IndexByte(")]}", c) >= 0 {
				depth--
			}
			tokens = append(tokens, token{kind: mark, text: src[:n]})
		}
		src = src[n:]
	}
	return tokens
}

// quotation reads the string that starts src, and returns its length there.
func quotation(l Language, src, prefix string) (token, int) {
	quote := src[:1]
	if triple := strings.Repeat(quote, 3); l == Python && strings.HasPrefix(src, triple) {
		quote = triple
	}
	t := token{kind: quoted, filled: strings.Contains(prefix, "f") || quote == "`" || quote == `"` && (l == Perl || l == Ruby || l == PHP)}
	if quote == "`" && l != JavaScript {
		t.kind = command
	}
	oneLine := len(quote) == 1 && quote != "`" && (l == Python || l == JavaScript || l == Awk)
	var text strings.Builder
	i := len(quote)
	for ; i < len(src) && !strings.HasPrefix(src[i:], quote); i++ {
		c := src[i]
		if c == '\n' && oneLine { // the quote was inside a regular expression
			return token{kind: mark, text: quote}, i
		}
		if c == '\\' && i+1 < len(src) {
			if i++; src[i] == 'n' {
				c = '\n'
			} else {
				c = src[i]
			}
		}
		text.WriteByte(c)
	}
	t.text = text.String()
	return t, min(i+len(quote), len(src))
}
