// Package inline finds the file operations in a short program that is typed
// into a command. It is one forgiving reader for several languages: it follows
// strings through variables, joins, lists and loops to the calls in its table,
// and passes over whatever else it meets.
package inline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

const (
	unknown   = fileview.Unknown
	maxTokens = 200_000
	maxDepth  = 100
	maxTexts  = 1024
)

// A Language says how a program quotes, comments and calls.
type Language uint8

// The languages.
const (
	Python Language = iota
	JavaScript
	Perl
	Ruby
	PHP
	Awk
)

// A Host is told what the program does, and answers its questions.
type Host interface {
	// Do receives a file operation, as the shell command that does the same.
	Do(args ...string)
	// Run and Script receive the commands that the program starts.
	Run(args []string)
	Script(text string)
	Getenv(name string) string
	Glob(glob string) []string
	// Spend is told of the text that is built, so that the host can stop a blow-up.
	Spend(bytes int)
}

// A value is what an expression may be.
type value struct {
	texts  []string // a list's items, or the strings that it may be; nil if unknown
	name   string   // the module or function that it is, as in "os.remove"
	key    string   // its name, as a keyword argument
	isList bool
	isPath bool
}

func text(s string) value { return value{texts: []string{s}} }

func (v value) all() []string {
	if v.texts == nil {
		return []string{unknown}
	}
	return v.texts
}

type scanner struct {
	Host
	language Language
	tokens   []token
	at       int
	depth    int
	vars     map[string]value
	loopVars map[string]value
	live     bool // false on the first pass
}

// Scan reads a program that is run with args, unless it has too many tokens.
func Scan(l Language, program string, args []string, h Host) (read bool) {
	s := &scanner{Host: h, language: l, tokens: tokenise(l, program), loopVars: map[string]value{}}
	if len(s.tokens) > maxTokens {
		return false
	}
	// A comprehension uses its variable before it binds it, so a first pass finds those.
	for _, s.live = range []bool{false, true} {
		s.vars, s.at = map[string]value{}, 0
		list := value{texts: args, isList: true}
		s.vars["ARGV"], s.vars["@ARGV"], s.vars["$ARGV"] = list, list, list
		list.texts = append([]string{unknown}, args...)
		s.vars["argv"], s.vars["$argv"] = list, list
		for s.peek(0).kind != end {
			s.expression()
		}
	}
	return true
}

func (s *scanner) peek(ahead int) token {
	if i := s.at + ahead; i >= 0 && i < len(s.tokens) {
		return s.tokens[i]
	}
	return token{}
}

func (s *scanner) take(text string) bool {
	found := s.peek(0).is(text)
	if found {
		s.at++
	}
	return found
}

// expression reads at least one token.
func (s *scanner) expression() value {
	if s.depth++; s.depth > maxDepth {
		s.depth--
		s.at++
		return value{}
	}
	defer func() { s.depth-- }()
	v := s.operand()
	for {
		switch {
		case s.take("+"), s.dotJoins() && s.take("."):
			v = s.join(v, "", s.operand())
		case v.isPath && s.take("/"):
			v = s.join(v, "/", s.operand())
		case v.texts != nil && s.language == Python && s.take("%"):
			v = s.format(v, "%s", s.operand().all())
		default:
			return v
		}
	}
}

func (s *scanner) dotJoins() bool { return s.language == Perl || s.language == PHP }

func (s *scanner) join(left value, separator string, right value) value {
	out := value{isPath: left.isPath}
	for _, a := range left.all() {
		for _, b := range right.all() {
			if s.Spend(16 + len(a) + len(b)); len(out.texts) == maxTexts {
				return out
			}
			if separator == "" || !strings.HasPrefix(b, "/") || !left.isPath && s.language != Python {
				b = a + separator + b
			}
			out.texts = append(out.texts, b)
		}
	}
	return out
}

func (s *scanner) format(template value, hole string, args []string) value {
	out := template.all()[0]
	for _, arg := range args {
		s.Spend(len(out) + len(arg))
		out = strings.Replace(out, hole, arg, 1)
	}
	return text(out)
}

func (s *scanner) operand() value {
	t := s.peek(0)
	s.at++
	switch {
	case t.kind == quoted:
		return s.suffixes(s.fill(t))
	case t.kind == command:
		s.perform(shell, []value{s.fill(t)})
	case t.kind == word:
		return s.named(t.text)
	case t.is("("), t.is("["):
		items := s.items()
		if t.is("(") && len(items) == 1 {
			return s.suffixes(items[0])
		}
		return s.suffixes(s.flatten(items))
	}
	return value{}
}

func (s *scanner) flatten(items []value) value {
	list := value{isList: true}
	for _, item := range items {
		s.Spend(16 * len(item.texts))
		list.texts, list.isPath = append(list.texts, item.all()...), item.isPath
	}
	return list
}

// items reads what is between commas, up to the closing bracket.
func (s *scanner) items() (items []value) {
	for fresh, braces := true, 0; s.peek(0).kind != end && !s.take(")") && !s.take("]"); {
		switch t := s.peek(0); {
		case s.take(","):
			fresh = fresh || braces == 0
		case s.take("{"):
			braces++
		case s.take("}"):
			braces--
		case s.take(";"):
		case fresh && t.kind == word && s.peek(1).is("=") && s.language == Python:
			s.at += 2
			v := s.expression()
			v.key = t.text
			items, fresh = append(items, v), false
		default:
			if v := s.expression(); fresh {
				items, fresh = append(items, v), false
			}
		}
	}
	return items
}

// named reads what starts with a word.
func (s *scanner) named(name string) value {
	switch {
	case wordlist.Has("new await my const let var", name) && s.peek(0).kind == word:
		return s.expression()
	case wordlist.Has("for foreach", name):
		s.loop()
		return value{}
	case wordlist.Has("if unless def function", name):
		s.forget(name == "def" || name == "function")
		return value{}
	case name == "as" && s.peek(-2).kind == word && s.peek(0).kind == word:
		s.vars[s.peek(0).text] = value{name: s.peek(-2).text}
	case s.language == Awk && wordlist.Has("print printf", name):
		s.awkPrint()
		return value{}
	case s.take("="):
		s.vars[name] = s.expression()
		return value{}
	}
	v, ok := s.vars[name]
	if s.live && !ok {
		v, ok = s.loopVars[name]
	}
	if !ok || v.texts == nil && v.name == "" {
		v = value{name: name}
	}
	return s.suffixes(v)
}

// loop binds the variable of `for x in LIST`, `for (const x of LIST)` or Perl's `for my $x (LIST)`.
func (s *scanner) loop() {
	start := s.at
	for s.take("(") || s.take("const") || s.take("let") || s.take("var") || s.take("my") {
	}
	name := s.peek(0).text
	if s.at++; !s.take("in") && !s.take("of") && !s.peek(0).is("(") {
		s.at = start
		return
	}
	v := s.expression()
	v.isList = false
	s.vars[name], s.loopVars[name] = v, v
}

// forget drops what is known of a function's parameters, or of a loop's
// variable that a condition tests: which of its values get through is unknown.
func (s *scanner) forget(parameters bool) {
	for i := 0; i < 32 && !s.peek(i).is(":") && !s.peek(i).is(";") && !s.peek(i).is("{"); i++ {
		if t := s.peek(i); t.kind == word && (parameters || len(s.vars[t.text].texts) > 1) {
			s.vars[t.text] = value{name: unknown}
			delete(s.loopVars, t.text)
		}
	}
}

func (s *scanner) awkPrint() {
	for s.peek(0).kind != end && !s.peek(0).is(";") && !s.peek(0).is("}") {
		switch {
		case s.take(">"), s.take(">>"):
			s.perform(writes, []value{s.expression()})
		case s.take("|"):
			s.perform(shell, []value{s.expression()})
		default:
			s.expression()
		}
	}
}

// suffixes reads the members, calls and subscripts that follow v.
func (s *scanner) suffixes(v value) value {
	for {
		switch next := s.peek(0); {
		case s.peek(1).kind == word && (next.is("::") || next.is("->") || next.is(".") && !s.dotJoins()):
			name := s.peek(1).text
			s.at += 2
			v = s.member(v, name)
		case v.name != "" && s.take("("):
			v = s.call(v.name, s.items())
		case s.take("["):
			v = s.subscript(v, s.flatten(s.items()).all()[0])
		case v.name == "$ENV" && s.take("{"):
			v = text(s.Getenv(s.peek(0).text))
			s.at += 2
		case v.name != "" && s.bareCall() && s.function(v.name) != nothing:
			v = s.call(v.name, s.bareArguments())
		case v.name != "" && strings.Trim(v.name, "0123456789") == "":
			return text(v.name)
		default:
			return v
		}
	}
}

// bareCall reports arguments that follow without brackets, as Perl and Ruby allow.
func (s *scanner) bareCall() bool {
	return (s.language == Perl || s.language == Ruby) && (s.peek(0).kind == quoted || s.peek(0).kind == word)
}

func (s *scanner) bareArguments() []value {
	args := []value{s.expression()}
	for s.take(",") {
		args = append(args, s.expression())
	}
	return args
}

func (s *scanner) subscript(v value, index string) value {
	if wordlist.Has("os.environ environ ENV process.env $_ENV ENVIRON", v.name) {
		return text(s.Getenv(index))
	}
	if s.peek(-2).is(":") && v.isList {
		return v
	}
	if i, err := strconv.Atoi(index); err == nil && v.isList && i >= 0 && i < len(v.texts) {
		return text(v.texts[i])
	}
	return value{}
}

// fill puts variables into a string: {x} in Python, ${x}, #{x} or $x elsewhere.
func (s *scanner) fill(t token) value {
	opener := map[Language]string{Python: "{", JavaScript: "${", Ruby: "#{", Perl: "$", PHP: "$"}[s.language]
	if !t.filled || opener == "" {
		return text(t.text)
	}
	parts := strings.Split(t.text, opener)
	v := text(parts[0])
	for _, part := range parts[1:] {
		name, rest, _ := strings.Cut(part, "}")
		if variable, ok := strings.CutPrefix(name, "ENV{"); ok {
			v = s.join(v, "", text(s.Getenv(variable)+rest))
			continue
		}
		if opener == "$" {
			n := slices.IndexFunc([]byte(part+" "), func(c byte) bool { return !isWordByte(c) })
			name, rest = "$"+part[:n], part[n:]
		}
		v = s.join(s.join(v, "", s.vars[name]), "", text(rest))
	}
	return v
}
