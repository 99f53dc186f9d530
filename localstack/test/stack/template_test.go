package stack_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// A node is part of template.yaml. Decoding into maps would drop tags such as !Ref.
type node struct{ *yaml.Node }

func template(t *testing.T) node {
	text, err := os.ReadFile(root + "/template.yaml")
	must(t, err)
	var doc yaml.Node
	must(t, yaml.Unmarshal(text, &doc))
	return node{doc.Content[0]}
}

// at follows a dotted path. What is missing is an empty node.
func (n node) at(path string) node {
	for name := range strings.SplitSeq(path, ".") {
		if n = n.members()[name]; n.Node == nil {
			return node{new(yaml.Node)}
		}
	}
	return n
}

func (n node) members() map[string]node {
	members := map[string]node{}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		members[n.Content[i].Value] = node{n.Content[i+1]}
	}
	return members
}

// list reads a lone value as a list of one, as IAM does.
func (n node) list() []node {
	if n.Kind == yaml.ScalarNode {
		return []node{n}
	}
	var list []node
	for _, item := range n.Content {
		list = append(list, node{item})
	}
	return list
}

// String gives a form such as "!If [Rotated !Ref Key]".
func (n node) String() string {
	text := n.Value
	if len(n.Content) > 0 {
		text = fmt.Sprint(n.list())
	}
	if n.Tag != "" && !strings.HasPrefix(n.Tag, "!!") {
		return n.Tag + " " + text
	}
	return text
}

// target returns the logical id that a !Ref or !GetAtt names.
func (n node) target() string {
	id, _, _ := strings.Cut(n.Value, ".")
	return id
}

func (n node) resources(kind string) map[string]node {
	found := map[string]node{}
	for id, resource := range n.at("Resources").members() {
		if resource.at("Type").Value == kind {
			found[id] = resource.at("Properties")
		}
	}
	return found
}

func TestAStackIsNotLeftWithoutAlarmsByDefault(t *testing.T) {
	email := template(t).at("Parameters.AlarmEmail")
	if _, has := email.members()["Default"]; has {
		t.Error("AlarmEmail has a default")
	}
	for value, want := range map[string]bool{"ops@example.com": true, "none": true, "": false, "ops": false} {
		if regexp.MustCompile(email.at("AllowedPattern").Value).MatchString(value) != want {
			t.Errorf("%q: allowed should be %v", value, want)
		}
	}
}
