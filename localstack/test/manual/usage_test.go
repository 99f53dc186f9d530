package manual_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/localstack/internal/help"
)

// usage maps each command, such as "countersign org invite", to what its help lists.
type usage map[string]help.Command

func groups(re *regexp.Regexp, text string) (all []string) {
	for _, match := range re.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func readUsage(t *testing.T) usage {
	u := usage{}
	for _, program := range installed {
		for _, c := range must(help.Read(program.Path(t))) {
			u[c.Path] = c
		}
	}
	return u
}

var (
	quoted = regexp.MustCompile(`'[^']*'|"[^"$]*"`)
	// A mention runs from a program's name to the end of its own arguments.
	mention = regexp.MustCompile(`(?m)(?:^\s*|[=|&;$]\S* +|\(|bin/)(countersign(?:-admin|-local)? .*?)(?:$| -- | \| [a-z]|  | #|[;&)>])`)
	word    = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flag    = regexp.MustCompile(`[ \[|](--[a-z][a-z-]*)`)
)

// misuses returns the commands and flags in code that no program has.
func (u usage) misuses(code string) (found []string) {
	code = quoted.ReplaceAllString(strings.NewReplacer("\\\n", "", "$(", "\n$(").Replace(code), "TEXT")
	for _, line := range groups(mention, code) {
		words := strings.Fields(line)
		command := words[0]
		for _, next := range words[1:] {
			if len(u[command].Children) == 0 || !word.MatchString(next) {
				break
			}
			command += " " + next
		}
		entry, known := u[command]
		if !known {
			found = append(found, command)
		}
		for _, name := range groups(flag, line) {
			if known && !slices.ContainsFunc(slices.Concat(entry.Flags, entry.Inherited), func(f help.Flag) bool { return f.Name == name }) {
				found = append(found, command+" "+name)
			}
		}
	}
	return found
}

// code returns what a page shows as code. Inline, `audit verify` is short for `countersign audit verify`.
func (u usage) code(p page) (all []string) {
	for _, b := range p.blocks {
		if b.language == "" || b.language == "sh" {
			all = append(all, b.code)
		}
	}
	for _, span := range p.spans {
		if first, _, _ := strings.Cut(span, " "); slices.Contains(u["countersign"].Children, first) {
			span = "countersign " + span
		}
		all = append(all, span)
	}
	return all
}

func TestThePagesUseOnlyCommandsAndFlagsThatExist(t *testing.T) {
	u := readUsage(t)
	for _, p := range pages(t) {
		for _, code := range u.code(p) {
			for _, misuse := range u.misuses(code) {
				t.Errorf("%s: there is no %q", p.name, misuse)
			}
		}
	}

	bad := `x=$(countersign org invitation) && countersign run --task '--a' --gaurd b -- agent --own`
	if got := u.misuses(bad); !slices.Equal(got, []string{"countersign org invitation", "countersign run --gaurd"}) {
		t.Errorf("of two mistakes, found %q", got)
	}
}

// These checks reach the blocks that can't be run here.
func TestShellBlocksParseAndMakeTargetsExist(t *testing.T) {
	targets := groups(regexp.MustCompile(`(?m)^([a-z-]+):`), string(must(os.ReadFile(root+"/Makefile"))))
	makes := regexp.MustCompile(`(?m)(?:^|&& |sudo |^ +)make ([a-z][a-z-]*)`)
	for _, p := range pages(t) {
		code := slices.Clone(p.spans)
		for _, b := range p.blocks {
			where := fmt.Sprintf("%s:%d", p.name, b.line)
			switch b.language {
			case "sh":
				code = append(code, b.code)
				if _, err := syntax.NewParser().Parse(strings.NewReader(b.code), where); err != nil {
					t.Error(err)
				}
			case "bash", "shell", "console":
				t.Errorf("%s: call the block sh, so that it is run", where)
			}
		}
		for _, target := range groups(makes, strings.Join(code, "\n")) {
			if !slices.Contains(targets, target) {
				t.Errorf("%s: the Makefile has no target %q", p.name, target)
			}
		}
	}
}
