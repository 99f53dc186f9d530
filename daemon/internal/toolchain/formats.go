package toolchain

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
)

// A format writes a file of settings anew, from those that keep accepts, each [withoutSecrets].
// Comments, where old tokens lie, are lost, and so is all that it can't read.
type format func(text []byte, keep func(key, value string) bool) []byte

// lineFormat has a key and its value on each line. Sections are no part of a key, and a value may go on in indented lines.
func lineFormat(text []byte, keep func(key, value string) bool) (out []byte) {
	var key, section string
	var indent int
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, " \t\r\n")
		trimmed := strings.TrimLeft(line, " \t")
		depth := len(line) - len(trimmed)
		if trimmed == "" || strings.ContainsAny(trimmed[:1], "#;") {
			continue
		}
		for _, comment := range []string{" #", " ;", "\t#", "\t;"} {
			line, _, _ = strings.Cut(line, comment)
		}
		value := line[depth:]
		switch {
		case value[0] == '[' && strings.HasSuffix(value, "]"):
			key, section = "", value
			out = fmt.Appendln(out, section)
			continue
		case section == "" || key == "" || depth <= indent:
			key, value = splitLine(value, section != "")
			indent = depth
		}
		if keep(key, strings.Trim(value, `"'`)) {
			out = fmt.Appendln(out, strings.TrimSuffix(line, value)+withoutSecrets(value))
		}
	}
	return out
}

// splitLine cuts at the first sign or space. A colon is a sign only in a section, since npm's keys have colons.
func splitLine(line string, inSection bool) (key, value string) {
	signs := "= \t"
	if inSection {
		signs += ":"
	}
	at := strings.IndexAny(line, signs)
	if at < 0 {
		return line, ""
	}
	return strings.Trim(line[:at], `"`), strings.TrimLeft(line[at:], signs)
}

func tomlFormat(text []byte, keep func(key, value string) bool) []byte {
	return treeFormat(text, keep, toml.Unmarshal, toml.Marshal)
}

func yamlFormat(text []byte, keep func(key, value string) bool) []byte {
	return treeFormat(text, keep, yaml.Unmarshal, yaml.Marshal)
}

func treeFormat(text []byte, keep func(key, value string) bool, read func([]byte, any) error, write func(any) ([]byte, error)) []byte {
	var tree map[string]any
	if read(text, &tree) != nil || pruned("", tree, keep) == nil {
		return nil
	}
	out, _ := write(tree) // it was read from this format
	return out
}

// pruned returns what is kept of a tree, or nil. Keys are joined with dots, and a list's items have the list's key.
func pruned(key string, tree any, keep func(key, value string) bool) any {
	switch tree := tree.(type) {
	case map[string]any:
		for name, child := range tree {
			tree[name] = pruned(strings.TrimPrefix(key+"."+name, "."), child, keep)
			if tree[name] == nil || withoutSecrets(plain(name)) != plain(name) {
				delete(tree, name)
			}
		}
		if len(tree) > 0 {
			return tree
		}
	case []any:
		var kept []any
		for _, item := range tree {
			if item := pruned(key, item, keep); item != nil {
				kept = append(kept, item)
			}
		}
		if kept != nil {
			return kept
		}
	case string:
		if keep(key, tree) {
			return withoutSecrets(tree)
		}
	case bool, int, int64, float64:
		if keep(key, fmt.Sprint(tree)) {
			return tree
		}
	}
	return nil
}

// keptAttributes are NuGet's. Maven needs none.
const keptAttributes = `key value pattern protocolVersion`

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Text       string     `xml:",chardata"`
	Children   []*element `xml:",any"`
}

// xmlFormat's keys are the names of nested elements. A value is an element's text, or its attribute of that name.
func xmlFormat(text []byte, keep func(key, value string) bool) []byte {
	var root element
	if xml.Unmarshal(text, &root) != nil {
		return nil
	}
	root.prune(root.XMLName.Local, keep)
	var out bytes.Buffer
	_ = xml.NewEncoder(&out).Encode(root) // it was read from XML
	return out.Bytes()
}

func (e *element) prune(key string, keep func(key, value string) bool) (kept bool) {
	e.XMLName.Space = ""
	e.Attributes = slices.DeleteFunc(e.Attributes, func(a xml.Attr) bool { return !matches(keptAttributes, a.Name.Local) })
	value := strings.TrimSpace(e.Text)
	e.Text = ""
	if len(e.Children) == 0 {
		e.Text = withoutSecrets(value)
	}
	for i, a := range e.Attributes {
		e.Attributes[i].Value = withoutSecrets(a.Value)
		if a.Name.Local == "value" {
			value = a.Value
		}
	}
	if len(e.Children) == 0 {
		return keep(key, value)
	}
	e.Children = slices.DeleteFunc(e.Children, func(child *element) bool { return !child.prune(key+"."+child.XMLName.Local, keep) })
	return len(e.Children) > 0
}
