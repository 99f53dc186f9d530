package shell

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Inline code in any language is read by one rule: a call of a well-known file function acts on the paths that its
// arguments spell out, with literals, variables, lists and joins. Anything else is an unknown value.

const (
	// A string needn't be closed, or else each stray quote would cost a search to the end.
	tokenPattern = `(?s)[fbr]?(?:""".*?(?:"""|$)|'''.*?(?:'''|$)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)|\x60[^\x60]*\x60?` +
		`|[$\w]+|[=!]==?|=>|>>|[^ \t\r]`
	quotes  = "\"'`"
	modules = "os shutil pathlib subprocess glob io fs fsp path File FileUtils IO Dir Bun Deno require __import__"
)

// A value is what an expression may be.
type value struct {
	texts            []string
	isPath, isModule bool // a path has methods that act on it, and a module has functions
}

func textValue(text string) value { return value{texts: []string{text}} }

type inline struct {
	frame
	tokens     []string
	names      map[string]value
	isAwk      bool
	inPrint    bool // an awk statement in which > redirects
	inDecision bool // a condition, which may rule out any of a variable's values
}

func interpret(c *call) {
	switch {
	case c.name == "python" && c.has("-m"):
		c.run(c.args[slices.IndexFunc(c.args, func(arg string) bool { return strings.HasSuffix(arg, c.value("-m")) }):])
	case c.has(c.given):
		c.inline(strings.Join(c.all(c.given), "\n"))
	default:
		c.inline(c.source())
	}
	c.println(Unknown)
}

func awk(c *call) {
	code := ""
	for _, assignment := range c.all("-v") {
		code += strings.Replace(assignment, "=", `="`, 1) + "\"\n"
	}
	c.inline(code + c.operand(0))
	c.println(Unknown)
}

func (c *call) inline(code string) {
	require(len(code) <= maxScript, errLong)
	comment := `#[^\n]*|`
	if listed(javaScript, c.name) {
		comment = `//[^\n]*|`
	}
	c.spend(0, 64*len(code))
	p := inline{frame: c.subshell(), names: map[string]value{}, isAwk: strings.HasSuffix(c.name, "awk")}
	p.tokens = c.regexp(comment+tokenPattern).FindAllString(code, -1)
	for len(p.tokens) > 0 {
		p.expr()
	}
}

func (p *inline) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *inline) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

// take consumes the next token if it is listed.
func (p *inline) take(list string) bool { return listed(list, p.peek()) && p.next() != "" }

// list reads items up to one of the closers. An item's value is that of its first expression.
func (p *inline) list(closers ...string) (items []value) {
	for first := true; len(p.tokens) > 0; {
		switch {
		case slices.Contains(closers, p.peek()):
			p.next()
			return items
		case p.peek() == "," || p.peek() == "\n":
			first = p.next() == "," || first
		case first:
			items, first = append(items, p.expr()), false
		default:
			p.expr()
		}
	}
	return items
}

func (p *inline) expr() value {
	p.frame = p.deeper(1)
	v := p.term()
	for listed("+ . /", p.peek()) {
		separator := strings.Trim(p.next(), "+.")
		v = p.join(v, separator, p.term())
	}
	p.depth--
	return v
}

func (p *inline) join(a value, separator string, b value) value {
	joined := value{isPath: a.isPath}
	for _, x := range a.texts {
		for _, y := range b.texts[:min(len(b.texts), maxTexts-len(joined.texts))] {
			text := Unknown
			if len(x)+len(y) <= maxPattern {
				text = x + separator + y
			}
			p.spend(0, 16+len(text))
			joined.texts = append(joined.texts, text)
		}
	}
	return joined
}

func isName(token string) bool {
	return token != "" && !strings.ContainsAny(token, quotes) && (token[0] == '_' || token[0] == '$' || unicode.IsLetter(rune(token[0])))
}

func (p *inline) term() value {
	v := textValue(Unknown)
	switch token := p.next(); {
	case token == "\n" || token == ";" || token == "{" || token == ":":
		p.inPrint, p.inDecision = false, false
		return v
	case token == "(" || token == "[":
		v = value{}
		for _, item := range p.list(")", "]") {
			v = value{texts: append(v.texts, item.texts[:min(len(item.texts), maxTexts-len(v.texts))]...), isPath: item.isPath}
		}
	case p.inPrint && (token == ">" || token == ">>"):
		p.affect(Write, nil, p.expr().texts...)
	case token == "if":
		p.inDecision = true
	case isName(token) && !p.inDecision && p.take("= in of"):
		v = p.expr()
		p.names[token] = v
		return v
	case isName(token):
		p.inPrint = p.inPrint || p.isAwk && listed("print printf", token)
		v = p.name(token)
	case len(token) > 1 && strings.ContainsAny(token[:2], quotes) && token[0] != '#':
		v = p.literal(token)
	}
	if p.peek() == "[" { // an index
		return textValue(Unknown)
	}
	for len(p.tokens) > 1 && p.peek() == "." && isName(p.tokens[1]) && p.tokens[1][0] != '$' {
		p.next()
		v = p.member(v, p.next())
	}
	return v
}

// literal reads a string. A variable in braces, or after a dollar sign, gives its value.
func (p *inline) literal(token string) value {
	text, v := strings.Trim(strings.TrimLeft(token, "fbr"), quotes), textValue("")
	for token[0] != '\'' && len(text) <= maxPattern {
		at := p.regexp(`[$#]?\{[^{}]*\}|\$\w+`).FindStringIndex(text)
		if at == nil {
			break
		}
		name := strings.TrimLeft(strings.TrimPrefix(text[at[0]:at[1]], "${"), "#{")
		v = p.join(p.join(v, "", textValue(text[:at[0]])), "", p.variable(strings.TrimSuffix(name, "}")))
		text = text[at[1]:]
	}
	return p.join(v, "", textValue(text))
}

func (p *inline) variable(name string) value {
	if v, ok := p.names[name]; ok {
		return v
	}
	return value{texts: []string{Unknown}, isModule: listed(modules, name)}
}

func (p *inline) name(name string) value {
	if p.inDecision && len(p.names[name].texts) > 1 {
		delete(p.names, name)
	}
	v := p.variable(name)
	if v.isModule && p.take("as") {
		p.names[p.next()] = v
	}
	if _, isVariable := p.names[name]; isVariable || v.isModule && p.peek() != "(" {
		return v
	}
	result := p.member(value{isModule: true}, name)
	result.isModule = v.isModule
	return result
}

// member reads what follows the name of a function, method or field.
func (p *inline) member(owner value, name string) value {
	var args []value
	switch next := p.peek(); {
	case listed("O_WRONLY O_RDWR", name):
		return textValue("w")
	case listed("environ getenv", name) && p.take("[ ("):
		key := append(p.list("]", ")"), value{})[0]
		return textValue(p.Get(strings.Join(key.texts, "")).Str)
	case name == "env" && p.take("."):
		return textValue(p.Get(p.next()).Str)
	case listed("home homedir", name) && p.take("("):
		p.list(")")
		return value{texts: []string{p.Get("HOME").Str}, isPath: name == "home"}
	case listed("cwd getcwd", name) && p.take("("):
		p.list(")")
		return value{texts: []string{p.dir}, isPath: name == "cwd"}
	case listed("forEach each", name) && len(p.tokens) > 2:
		p.names[cmp.Or(strings.Trim(p.tokens[1], "(|"), p.tokens[2])] = owner
	case p.take("("):
		args = p.list(")")
	case listed("open unlink system rm rm_f rm_rf write", name) && (isName(next) || strings.ContainsAny(next, `"'`)):
		args = p.list(";", "\n") // Perl and Ruby need no parentheses
	default:
		return value{texts: []string{Unknown}, isModule: owner.isModule}
	}
	if owner.isPath {
		args = slices.Insert(args, 0, owner)
	} else if len(args) == 0 || !owner.isModule && !strings.HasSuffix(name, "Sync") {
		return textValue(Unknown) // a method of a string or list, such as replace or remove
	}
	return p.function(strings.TrimSuffix(name, "Sync"), args)
}

func (p *inline) function(name string, args []value) value {
	first, second := args[0].texts, append(args, value{})[1].texts
	switch name {
	case "Path", "join", "joinpath", "resolve", "str", "abspath", "glob":
		v := args[0]
		for _, arg := range args[1:] {
			if name != "glob" || v.isPath {
				v = p.join(v, "/", arg)
			}
		}
		if name == "glob" && len(v.texts) == 1 {
			v.texts = p.glob(v.texts[0])
		}
		v.isPath = name == "Path" || v.isPath && name != "str"
		return v
	case "expanduser", "expand_path":
		v := value{isPath: args[0].isPath}
		for _, text := range first {
			if rest, ok := strings.CutPrefix(text, "~/"); ok {
				text = p.Get("HOME").Str + "/" + rest
			}
			v.texts = append(v.texts, text)
		}
		return v
	case "open", "fopen":
		p.openFile(args)
	case "read", "read_text", "read_bytes", "readFile", "file_get_contents":
		p.affect(Read, nil, first...)
	case "write", "write_text", "write_bytes", "writeFile", "appendFile", "createWriteStream", "file_put_contents",
		"truncate", "touch", "chmod":
		p.affect(Write, nil, first...)
	case "remove", "unlink", "delete", "rm", "rm_f", "rm_rf", "rmtree":
		p.affect(Remove, Everything, first...)
	case "rename", "replace", "move", "mv":
		p.run(slices.Concat([]string{"mv", "--"}, first, second[:min(1, len(second))]))
	case "copy", "copy2", "copyfile", "copyFile", "copytree", "cp":
		p.run(slices.Concat([]string{"cp", "-r", "--"}, first, second[:min(1, len(second))]))
	case "system", "exec", "run", "call", "check_call", "check_output", "Popen":
		if len(first) == 1 {
			p.shell(first[0], nil)
		} else {
			p.run(first)
		}
	case "chdir":
		p.dir = p.resolve(strings.Join(first, "")).Real
	}
	return textValue(Unknown)
}

// openFile follows open(PATH, MODE), and Perl's open(HANDLE, MODE, PATH) and open(HANDLE, ">PATH").
func (p *inline) openFile(args []value) {
	args = append(args, value{}, value{})
	op, paths, mode := Read, args[0].texts, strings.Join(args[1].texts, "")
	if rest := strings.TrimLeft(mode, "+<> "); rest != mode {
		paths, mode = append([]string{rest}, args[2].texts...), strings.TrimSuffix(mode, rest)
	} else if len(mode) > 3 { // another keyword came before mode=
		mode = strings.Join(args[2].texts, "")
	}
	if len(mode) <= 3 && strings.ContainsAny(mode, "wax+>") {
		op = Write
	}
	p.affect(op, nil, paths...)
}
