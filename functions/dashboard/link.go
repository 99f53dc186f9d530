package dashboard

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// linked are the files that the pages load. As separate modules, a page would take 50 requests in 6 rounds,
// each of them a function's invocation, and a browser doesn't try again for a module that was throttled.
var linked = map[string]func() ([]byte, error){
	"linked/app.js":           sync.OnceValues(func() ([]byte, error) { return link("app.js") }),
	"linked/verify-page.js":   sync.OnceValues(func() ([]byte, error) { return link("verify-page.js") }),
	"linked/verify-worker.js": sync.OnceValues(func() ([]byte, error) { return link("verify-worker.js") }),
	"linked/app.css": sync.OnceValues(func() ([]byte, error) {
		return join("style.css", "overview.css", "changes.css", "jobs.css", "hosts.css")
	}),
}

func join(names ...string) (all []byte, err error) {
	for _, name := range names {
		content, err := static.ReadFile("static/" + name)
		if err != nil {
			return nil, err
		}
		all = append(all, content...)
	}
	return all, nil
}

// The only forms of import and export that the modules use. Each is one line, and none renames or exports a variable.
var (
	listLine    = regexp.MustCompile(`^(import|export) \{ (\w+(?:, \w+)*) \}(?: from "(\.[^"]+)")?;$`)
	declaration = regexp.MustCompile(`^export (?:const|class|(?:async )?function\*?) (\w+)`)
)

// link returns one script with a module and all that it imports, each in a function of its own, in the order that they would run.
func link(entry string) ([]byte, error) {
	l := linker{script: []byte("const modules = {};\n"), added: map[string]bool{}}
	err := l.add(entry)
	return l.script, err
}

type linker struct {
	script []byte
	// added is false for a module whose imports are being added.
	added map[string]bool
}

func (l *linker) add(name string) error {
	done, begun := l.added[name]
	if done {
		return nil
	}
	if begun {
		return fmt.Errorf("%s is in a cycle of imports", name)
	}
	l.added[name] = false
	source, err := static.ReadFile("static/" + name)
	if err != nil {
		return err
	}
	var body strings.Builder
	var exported []string
	for line := range strings.Lines(string(source)) {
		if strings.HasPrefix(line, "import ") || strings.HasPrefix(line, "export ") {
			var names []string
			line, names, err = l.rewrite(name, strings.TrimSpace(line))
			if err != nil {
				return err
			}
			line, exported = line+"\n", append(exported, names...)
		}
		body.WriteString(line)
	}
	l.script = fmt.Appendf(l.script, "\nmodules[%q] = (() => {\n%sreturn { %s };\n})();\n", name, &body, strings.Join(exported, ", "))
	l.added[name] = true
	return nil
}

// rewrite returns what stands for an import or an export inside a function, and the members that it adds to the exports.
func (l *linker) rewrite(module, line string) (rewritten string, exported []string, err error) {
	if m := declaration.FindStringSubmatch(line); m != nil {
		return strings.TrimPrefix(line, "export "), m[1:], nil
	}
	m := listLine.FindStringSubmatch(line)
	if m == nil || m[1] == "import" && m[3] == "" {
		return "", nil, fmt.Errorf("%s has a line that can't be linked: %s", module, line)
	}
	verb, names, from := m[1], m[2], path.Join(path.Dir(module), m[3])
	switch {
	case verb == "import":
		return fmt.Sprintf("const { %s } = modules[%q];", names, from), nil, l.add(from)
	case m[3] == "":
		return "", []string{names}, nil
	}
	for name := range strings.SplitSeq(names, ", ") {
		exported = append(exported, fmt.Sprintf("%s: modules[%q].%[1]s", name, from))
	}
	return "", exported, l.add(from)
}
