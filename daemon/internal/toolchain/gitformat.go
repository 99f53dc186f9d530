package toolchain

import (
	"fmt"
	"strings"
)

var gitQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// gitFormat has the keys that `git config --list` prints. Asking git would cost every job a process for each file.
func gitFormat(text []byte, keep func(key, value string) bool) (out []byte) {
	var section, header string
	rest := strings.ReplaceAll(string(text), "\r\n", "\n")
	for {
		rest = strings.TrimLeft(rest, " \t\n")
		switch {
		case rest == "":
			return out
		case rest[0] == '#' || rest[0] == ';':
			_, rest, _ = strings.Cut(rest, "\n")
		case rest[0] == '[':
			section, rest = gitText(rest[1:], ']')
			header = "[" + section + "]\n"
			if name, sub, ok := strings.Cut(section, " "); ok {
				section, header = name+"."+sub, fmt.Sprintf("[%s \"%s\"]\n", name, gitQuoter.Replace(withoutSecrets(sub)))
			}
		default:
			var line string
			line, rest = gitText(rest, '\n')
			name, value, assigned := strings.Cut(line, "=")
			name, value = strings.TrimSpace(name), strings.TrimLeft(value, " \t")
			if !assigned {
				value = "true"
			}
			if keep(section+"."+name, value) {
				out = fmt.Appendf(out, "%s\t%s = \"%s\"\n", header, name, gitQuoter.Replace(withoutSecrets(value)))
				header = ""
			}
		}
	}
}

// gitText reads up to end, less quotes, escapes and a comment.
func gitText(text string, end byte) (read, rest string) {
	var out strings.Builder
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\n' || b == end && !quoted:
			return strings.TrimSpace(out.String()), text[i+1:]
		case b == '"':
			quoted = !quoted
		case (b == '#' || b == ';') && !quoted:
			_, rest, _ = strings.Cut(text[i:], "\n")
			return strings.TrimSpace(out.String()), rest
		case b == '\\' && i+1 < len(text):
			i++
			out.WriteString(gitEscapes.Replace(text[i : i+1]))
		default:
			out.WriteByte(b)
		}
	}
	return strings.TrimSpace(out.String()), ""
}

var gitEscapes = strings.NewReplacer("\n", "", "n", "\n", "t", "\t", "b", "\b")
