package agent

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/saved"
)

// maxParsed is the size of the largest settings file that is read by its members.
// An agent may skip a larger one, so that padding a preference would switch the hooks off.
const maxParsed = 1 << 20

// A Preference is a member of a settings file that the agent saves in ordinary use, and that runs no code and switches no hook off.
type Preference struct {
	// Paths are dotted, with spaces between them. A * stands for any name.
	Paths string
	// Values lists the strings that it may hold, or else Takes says what it may. With any other value it is no preference.
	Values string
	Takes  func(value any) bool
}

func (p Preference) takes(value any) bool {
	if p.Takes != nil {
		return p.Takes(value)
	}
	name, ok := value.(string)
	return ok && slices.Contains(strings.Fields(p.Values), name)
}

func isBool(value any) bool {
	_, ok := value.(bool)
	return ok
}

// isName refuses a $, by which an agent may send a variable's value as a model's name.
func isName(value any) bool {
	name, ok := value.(string)
	return ok && len(name) <= 200 && strings.Count(name, " ") <= 3 && !strings.ContainsAny(name, "$\r\n")
}

// isLanguage takes no more than a language's name, since the agent puts it in its instructions.
func isLanguage(value any) bool {
	name, ok := value.(string)
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsMark(r) && !strings.ContainsRune(" -_()", r)
	}
	return ok && utf8.RuneCountInString(name) <= 32 && !strings.ContainsFunc(name, isOdd)
}

func isStrings(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, func(item any) bool {
		_, ok := item.(string)
		return !ok
	})
}

func isEmptyList(value any) bool {
	list, ok := value.([]any)
	return ok && len(list) == 0
}

// PersonalSettings returns the agent whose personal settings file a repository's path names, or nil.
func PersonalSettings(path string) *Agent {
	for _, a := range All {
		if a.Settings.Personal != "" && strings.HasSuffix("/"+path, "/"+a.Settings.Personal) {
			return a
		}
	}
	return nil
}

// ParseSettings reads a settings file's bytes. It refuses all that two parsers could read differently, or that
// this agent's can't: a repeated member, invalid Unicode, and comments or a byte-order mark where it takes none.
func (a *Agent) ParseSettings(text []byte) (map[string]any, error) {
	if len(text) > maxParsed {
		return nil, saved.OverLimit(maxParsed)
	}
	if a.Settings.ByteOrderMark {
		text = bytes.TrimPrefix(text, []byte("\ufeff"))
	}
	if a.Settings.Comments {
		text = blankComments(text)
	}
	members := map[string]any{}
	if len(bytes.Trim(text, " \t\r\n")) == 0 {
		return members, nil
	}
	if err := saved.CheckCount(text); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &members); err != nil {
		return nil, err
	}
	if members == nil {
		return nil, errors.New("it is null")
	}
	return members, nil
}

// DropPreferences deletes the preferences from parsed settings, with the objects that hold nothing else.
func (a *Agent) DropPreferences(members map[string]any) {
	for _, p := range a.Settings.Preferences {
		for path := range strings.FieldsSeq(p.Paths) {
			p.drop(members, path)
		}
	}
}

func (p Preference) drop(members map[string]any, path string) {
	first, rest, nested := strings.Cut(path, ".")
	for name, value := range members {
		if name != first && (first != "*" || slices.Contains([]string{"__proto__", "constructor", "prototype"}, name)) {
			continue
		}
		inner, isObject := value.(map[string]any)
		if nested && isObject {
			p.drop(inner, rest)
		}
		if nested && isObject && len(inner) == 0 || !nested && p.takes(value) {
			delete(members, name)
		}
	}
}

// AllowRules returns the rules by which a settings file lets a tool run with no question asked.
func (a *Agent) AllowRules(text []byte) (rules []string) {
	members, _ := a.ParseSettings(text) // a file that can't be parsed allows nothing
	permissions, _ := members["permissions"].(map[string]any)
	list, _ := permissions["allow"].([]any)
	for _, item := range list {
		if rule, ok := item.(string); ok {
			rules = append(rules, rule)
		}
	}
	return rules
}
