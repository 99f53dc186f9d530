// Package help reads a program's commands and flags from what its --help prints, so that
// the manual is held to the text that users see, and localstack imports no command line.
package help

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Command is one page of help.
type Command struct {
	// Path is the program's name and the words that choose the command, such as "countersign org invite".
	Path string
	// Usage is Path and the command's arguments.
	Usage string
	About string
	// Flags are the command's own, and Inherited are those of the commands above it.
	Flags, Inherited []Flag
	// Children are the names of the commands below it.
	Children []string
}

// A Flag has a Name such as "--lines", a Form such as "-n, --lines N", and the Text that explains it.
type Flag struct{ Name, Form, Text string }

// Read returns every command of the programs in some files, each before those below it.
func Read(programs ...string) (all []Command, err error) {
	for _, program := range programs {
		commands, err := read(program, nil)
		if err != nil {
			return nil, err
		}
		all = append(all, commands...)
	}
	return all, nil
}

func read(program string, words []string) ([]Command, error) {
	path := strings.Join(append([]string{filepath.Base(program)}, words...), " ")
	text, err := exec.Command(program, slices.Concat(words, []string{"--help"})...).Output()
	if err != nil {
		return nil, fmt.Errorf("%s --help: %w", path, err)
	}
	command, err := parse(path, string(text))
	if err != nil {
		return nil, err
	}
	all := []Command{command}
	for _, child := range command.Children {
		below, err := read(program, slices.Concat(words, []string{child}))
		if err != nil {
			return nil, err
		}
		all = append(all, below...)
	}
	return all, nil
}

func parse(path, text string) (Command, error) {
	about, rest, found := strings.Cut(text, "\n\nUsage:\n")
	if !found {
		return Command{}, fmt.Errorf("%s --help has no usage", path)
	}
	usage, _, _ := strings.Cut(rest, "\n")
	c := Command{Path: path, About: about, Usage: strings.TrimSpace(strings.Replace(usage, " [flags]", "", 1))}
	for section := range strings.SplitSeq(rest, "\n\n") {
		title, body, _ := strings.Cut(section, "\n")
		var err error
		switch title {
		case "Available Commands:":
			for line := range strings.Lines(body) {
				c.Children = append(c.Children, strings.Fields(line)[0])
			}
		case "Flags:":
			c.Flags, err = parseFlags(body)
		case "Global Flags:":
			c.Inherited, err = parseFlags(body)
		}
		if err != nil {
			return Command{}, fmt.Errorf("%s --help: %w", path, err)
		}
	}
	return c, nil
}

var flagLine = regexp.MustCompile(`^ +((?:-\w, )?(--[a-z0-9-]+)(?: \S+)?)  +(\S.*)`)

func parseFlags(lines string) (flags []Flag, err error) {
	for line := range strings.Lines(lines) {
		match := flagLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("%q is not a flag and its text", line)
		}
		flags = append(flags, Flag{Form: match[1], Name: match[2], Text: match[3]})
	}
	return flags, nil
}
