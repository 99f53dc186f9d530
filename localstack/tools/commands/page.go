package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/localstack/internal/help"
)

const introduction = "# Commands\n\n" +
	"`make commands` generates this page from each command's `--help`, which also has examples. [Concepts](concepts.md) defines the terms.\n"

type page struct {
	strings.Builder
	// explainedAt is the command under which each flag of the present program was first explained.
	explainedAt map[help.Flag]string
}

func render(commands []help.Command) string {
	var p page
	p.WriteString(introduction)
	for _, c := range commands {
		p.command(c)
	}
	return p.String()
}

func (p *page) paragraph(text string) { p.WriteString("\n" + text + "\n") }

func (p *page) verbatim(text string) { p.paragraph("```text\n" + text + "\n```") }

func (p *page) command(c help.Command) {
	words := strings.Fields(c.Path)
	if slices.Contains(words, "help") || slices.Contains(words, "completion") { // cobra's own
		return
	}
	flags := slices.DeleteFunc(slices.Clone(c.Flags), func(f help.Flag) bool { return f.Name == "--help" })
	onlyAGroup := len(c.Children) > 0 && len(flags) == 0
	// As on the other pages, a command with no program's name is countersign's.
	name := strings.TrimPrefix(c.Path, "countersign ")
	usage := "**`" + strings.TrimPrefix(c.Usage, "countersign ") + "`**"
	switch {
	case len(words) == 1:
		p.paragraph("## " + name)
		p.explainedAt = map[help.Flag]string{}
	case len(words) == 2:
		p.paragraph("### " + name)
		if c.Usage != c.Path {
			p.paragraph(usage)
		}
	case onlyAGroup:
		return
	default:
		p.paragraph(usage)
	}
	p.about(c.About)
	p.flags(name, flags)
}

var escapeMarkdown = strings.NewReplacer("*", `\*`, "<", `\<`).Replace

// about writes a command's description. A paragraph with indented lines is a table, and keeps its layout.
func (p *page) about(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if strings.Contains(paragraph, "\n  ") {
			p.verbatim(paragraph)
			continue
		}
		if !strings.HasSuffix(paragraph, ".") && !strings.HasSuffix(paragraph, ":") {
			paragraph += "."
		}
		p.paragraph(escapeMarkdown(paragraph))
	}
}

// flags explains those that are new, and points to the earlier command for each of the others.
func (p *page) flags(command string, flags []help.Flag) {
	var fresh []help.Flag
	var earlier []string
	shared := map[string][]string{}
	width := 0
	for _, f := range flags {
		at, explained := p.explainedAt[f]
		if !explained {
			p.explainedAt[f] = command
			fresh = append(fresh, f)
			width = max(width, len(f.Form))
			continue
		}
		if shared[at] == nil {
			earlier = append(earlier, at)
		}
		shared[at] = append(shared[at], "`"+f.Name+"`")
	}
	var lines, pointers []string
	for _, f := range fresh {
		lines = append(lines, fmt.Sprintf("%-*s  %s", width, f.Form, f.Text))
	}
	for _, at := range earlier {
		pointers = append(pointers, fmt.Sprintf("%s as for `%s`", strings.Join(shared[at], ", "), at))
	}
	if lines != nil {
		p.verbatim(strings.Join(lines, "\n"))
	}
	if pointers != nil {
		p.paragraph("It takes " + strings.Join(pointers, "; ") + ".")
	}
}
