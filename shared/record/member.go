package record

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A record's members are declared once, by the fields of its struct. The json tag
// gives the name, and omitzero makes the member optional: it is left out when it
// is unknown. The is tag gives the rules, separated by commas:
//
//	text, path, digest, …   the string's Form; in a list of strings, each item's
//	oneof=a|b               the values allowed, in place of a form
//	max=N                   the most bytes in the string
//	items=N                 the most items in the list
//	known                   it may not be "unknown"
//
// N is a number or a name in limits. No number in a record may be negative.
// Validation, the API's check for missing members and the host's redaction all
// follow from the tags. Tests name the other files that must follow a new member.

// A Type is a member's JSON type.
type Type string

// The types of a member.
const (
	TypeString  Type = "string"
	TypeCount   Type = "count"
	TypeNumber  Type = "number"
	TypeBoolean Type = "boolean"
	TypeList    Type = "list"
	TypeObject  Type = "object"
)

var types = map[reflect.Kind]Type{
	reflect.String: TypeString, reflect.Int64: TypeCount, reflect.Float64: TypeNumber,
	reflect.Bool: TypeBoolean, reflect.Slice: TypeList, reflect.Struct: TypeObject,
}

// A Member describes one member of a record, or the items of a list. Don't change one.
type Member struct {
	// Name is its name in its object, and Path its place, such as execution.workers[].steps.
	Name, Path string
	Type       Type
	// Optional says that it may be absent, and Fact that it is held in a [Fact].
	Optional, Fact bool
	// Known says that a fact may not be unknown.
	Known bool

	// Form or OneOf says what a string holds.
	Form  Form
	OneOf []string
	// Max, unless 0, is the most bytes in a string or items in a list.
	Max int

	// Item describes a list's items, and Members an object's members, by name. The [Header] is not among them.
	Item    *Member
	Members []*Member

	index []int // of the field, in its struct
}

// describe reads a type and its is tag. It panics at a mistake in either, which any test of the kind shows.
func describe(t reflect.Type, path, tag string) *Member {
	m := &Member{Path: path}
	if f, ok := reflect.New(t).Interface().(anyFact); ok {
		value, _ := f.reflected()
		m.Fact, t = true, value.Type()
	}
	m.Type = types[t.Kind()]
	if m.Type == "" || !m.Fact && m.Type != TypeString && m.Type != TypeObject {
		panic(path + " must be a string, a struct, or a Fact of a JSON type")
	}

	var itemRules []string
	for rule := range strings.FieldsFuncSeq(tag, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(rule, "=")
		switch {
		case name == "known":
			m.Known = true
		case m.Type == TypeList && name == "items", m.Type == TypeString && name == "max":
			m.Max = limit(path, value)
		case m.Type == TypeList:
			itemRules = append(itemRules, rule)
		case m.Type == TypeString && name == "oneof":
			m.OneOf = strings.Split(value, "|")
		case m.Type == TypeString && Form(name).exists():
			m.Form = Form(name)
		default:
			panic(fmt.Sprintf("%s can't have the rule %q", path, rule))
		}
	}

	switch {
	case m.Type == TypeString && m.Form == "" && m.OneOf == nil:
		panic(path + " needs a form, or it would leave the host with its secrets in it")
	case m.Type == TypeList:
		m.Item = describe(t.Elem(), path+"[]", strings.Join(itemRules, ","))
	case m.Type == TypeObject:
		m.Members = describeFields(t, path)
	}
	return m
}

func describeFields(t reflect.Type, path string) (members []*Member) {
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous || t.Field(field.Index[0]).Type == reflect.TypeFor[Header]() {
			continue
		}
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		m := describe(field.Type, strings.TrimPrefix(path+"."+name, "."), field.Tag.Get("is"))
		m.Name, m.Optional, m.index = name, options == "omitzero", field.Index
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b *Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

func limit(path, text string) int {
	if n, ok := limits[text]; ok {
		return n
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(fmt.Sprintf("%s has the unknown limit %q", path, text))
	}
	return n
}

// open returns what m's field holds, and whether that is known.
func (m *Member) open(field reflect.Value) (value reflect.Value, known bool) {
	if m.Fact {
		return field.Addr().Interface().(anyFact).reflected()
	}
	return field, !m.Optional || !field.IsZero()
}

// walk visits m's field and then, as the visit left it, everything within. It stops at an error.
func (m *Member) walk(field reflect.Value, visit func(*Member, reflect.Value) error) error {
	if err := visit(m, field); err != nil {
		return err
	}
	value, known := m.open(field)
	if !known {
		return nil
	}
	for _, inner := range m.Members {
		if err := inner.walk(value.FieldByIndex(inner.index), visit); err != nil {
			return err
		}
	}
	for i := 0; m.Item != nil && i < value.Len(); i++ {
		if err := m.Item.walk(value.Index(i), visit); err != nil {
			return err
		}
	}
	return nil
}
