package agent

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
)

// A Copy is the text that a step finds at Path. If that is empty, it finds no file.
type Copy struct {
	Path string
	Text []byte
	// Whole takes the place of Text where the user has opened the file to jobs. It is nil if their own will do.
	Whole []byte
	// Err is set if the user's file holds what must be left out, and can't be parsed.
	Err error
	// Choices are the dotted paths of the members, in JSON or TOML, in which the agent saves a person's answers.
	// Spaces separate them, and each part is a pattern for [path.Match].
	Choices string
}

type members = map[string]any

// addCopy gives the step one of the user's files without its member for MCP servers, which hold other services' keys.
func (n *Needs) addCopy(u *use, file, servers, choices string, edits ...func(members)) {
	c := Copy{Path: file, Choices: choices}
	text, err := ReadFile(file)
	if err != nil {
		return // nor can the agent read it
	}
	if i := slices.IndexFunc(u.hooked, func(c Copy) bool { return c.Path == file }); i >= 0 {
		text, c.Whole = u.hooked[i].Text, u.hooked[i].Text
	}
	var all members
	if filepath.Ext(file) == ".toml" {
		err = toml.Unmarshal(text, &all)
	} else {
		_, err = u.Settings.decode(file, text, &all)
	}
	switch _, has := all[servers]; {
	case err != nil && servers != "" && bytes.Contains(text, []byte(servers)):
		c.Err = fmt.Errorf("can't parse %s, so its MCP servers can't be left out; mend it, or list it in sandbox.readable", file)
	case err != nil || !has && len(edits) == 0 && c.parse(text) != nil:
		c.Text = text
	case len(text) > 0 || len(edits) > 0:
		all = orEmpty(all)
		delete(all, servers)
		for _, edit := range edits {
			edit(all)
		}
		c.Text, c.Err = c.format(all)
	}
	n.Copies = append(n.Copies, c)
}

func orEmpty(value any) members {
	if m, ok := value.(members); ok && m != nil {
		return m
	}
	return members{}
}

// parse returns nil for a text that it can't.
func (c Copy) parse(text []byte) members {
	all := members{}
	var err error
	if filepath.Ext(c.Path) == ".toml" {
		err = toml.Unmarshal(text, &all)
	} else if len(bytes.TrimSpace(text)) > 0 {
		err = json.Unmarshal(text, &all)
	}
	if err != nil {
		return nil
	}
	return all
}

func (c Copy) format(all members) ([]byte, error) {
	if filepath.Ext(c.Path) == ".toml" {
		return toml.Marshal(all)
	}
	return json.Marshal(all, json.Deterministic(true))
}

// eachChoice visits the members of all that are choices.
func (c Copy) eachChoice(all members, visit func(at []string, value any)) {
	var walk func(in members, at, patterns []string)
	walk = func(in members, at, patterns []string) {
		for name, value := range in {
			if matches, _ := path.Match(patterns[0], name); !matches && patterns[0] != "*" { // a name may be a folder's path
				continue
			}
			if here := append(at[:len(at):len(at)], name); len(patterns) == 1 {
				visit(here, value)
			} else {
				walk(orEmpty(value), here, patterns[1:])
			}
		}
	}
	for _, choice := range strings.Fields(c.Choices) {
		walk(all, nil, strings.Split(choice, "."))
	}
}

func memberAt(all members, at []string) (value any) {
	value = all
	for _, name := range at {
		value = orEmpty(value)[name]
	}
	return value
}

func setMember(all members, at []string, value any) {
	for _, name := range at[:len(at)-1] {
		inner := orEmpty(all[name])
		all[name], all = inner, inner
	}
	all[at[len(at)-1]] = value
}

// Chosen returns a note of the choices in which a step's file differs from the user's, or nil if it can't be parsed.
func (c Copy) Chosen(steps []byte) []byte {
	users, all := c.parse(c.Text), c.parse(steps)
	if users == nil || all == nil {
		return nil
	}
	was, is := members{}, members{}
	c.eachChoice(all, func(at []string, value any) {
		old := memberAt(users, at)
		if reflect.DeepEqual(old, value) {
			return
		}
		setMember(is, at, value)
		if old != nil {
			setMember(was, at, old)
		}
	})
	note, _ := c.format(members{"was": was, "is": is}) // it has just been parsed
	return note
}

// With returns the text with the choices of a note from [Copy.Chosen], but for those that the user has since made anew.
func (c Copy) With(note []byte) []byte {
	all, noted := c.parse(c.Text), c.parse(note)
	if all == nil || len(orEmpty(noted["is"])) == 0 {
		return c.Text
	}
	c.eachChoice(orEmpty(noted["is"]), func(at []string, value any) {
		if reflect.DeepEqual(memberAt(all, at), memberAt(orEmpty(noted["was"]), at)) {
			setMember(all, at, value)
		}
	})
	text, _ := c.format(all) // it has just been parsed
	return text
}
