package api

import (
	"maps"
	"path"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// A schema is the part of a JSON Schema that a member's tags decide.
type schema struct {
	Ref           string             `json:"$ref"`
	Type          any                `json:"type"`
	Enum          []any              `json:"enum"`
	MaxLength     int                `json:"maxLength"`
	MaxItems      int                `json:"maxItems"`
	Items         *schema            `json:"items"`
	Required      []string           `json:"required"`
	Properties    map[string]*schema `json:"properties"`
	OneOf         []*schema          `json:"oneOf"`
	AnyOf         []*schema          `json:"anyOf"`
	Discriminator struct {
		Mapping map[string]string `json:"mapping"`
	} `json:"discriminator"`
}

type schemas map[string]*schema

// known follows references, and passes over the alternative "unknown". It also returns the last name followed.
func (all schemas) known(s *schema) (_ *schema, name string) {
	for {
		switch choices := slices.Concat(s.OneOf, s.AnyOf); {
		case s.Ref != "":
			name = path.Base(s.Ref)
			s = all[name]
		case len(choices) == 2 && path.Base(choices[1].Ref) == "Unknown":
			s = choices[0]
		default:
			return s, name
		}
	}
}

var (
	schemaTypes = map[record.Type]string{
		record.TypeString: "string", record.TypeCount: "integer", record.TypeNumber: "number",
		record.TypeBoolean: "boolean", record.TypeList: "array", record.TypeObject: "object",
	}
	formSchemas = map[record.Form]string{record.FormDigest: "Digest", record.FormGitID: "GitId", record.FormTime: "Time"}

	headerMembers = []string{
		"ver", "record_id", "org_id", "seq", "prev_record_hash", "sealed_at", "attestation", "exec_signature", "record_signature",
	}
)

func (all schemas) compare(t *testing.T, m *record.Member, s *schema) {
	s, name := all.known(s)
	if s.Type != schemaTypes[m.Type] {
		t.Errorf("%s has the type %v, want %s", m.Path, s.Type, schemaTypes[m.Type])
		return
	}
	if want, ok := formSchemas[m.Form]; ok && name != want {
		t.Errorf("%s must refer to %s", m.Path, want)
	}
	// The enrolment is stricter than the record about what it fixes.
	if got := s.MaxLength + s.MaxItems; got != m.Max && m.Form != record.FormEnrolled {
		t.Errorf("%s has the limit %d, want %d", m.Path, got, m.Max)
	}
	values := slices.DeleteFunc(slices.Clone(s.Enum), func(v any) bool { return m.Fact && v == record.Unknown })
	if !slices.EqualFunc(values, m.OneOf, func(a any, b string) bool { return a == b }) {
		t.Errorf("%s has the values %v, want %v", m.Path, values, m.OneOf)
	}
	if m.Item != nil {
		all.compare(t, m.Item, s.Items)
	}
	others := maps.Clone(s.Properties)
	for _, inner := range m.Members {
		delete(others, inner.Name)
		if s.Properties[inner.Name] == nil || slices.Contains(s.Required, inner.Name) == inner.Optional {
			t.Errorf("%s must be among the properties, and be required unless it is optional", inner.Path)
			continue
		}
		all.compare(t, inner, s.Properties[inner.Name])
	}
	for name := range others {
		if m.Path != "" || !slices.Contains(headerMembers, name) {
			t.Errorf("%q has the property %s, which the struct lacks", m.Path, name)
		}
	}
}

func TestTheDescriptionFollowsTheStructs(t *testing.T) {
	var doc struct {
		Components struct {
			Schemas schemas `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(description, &doc); err != nil {
		t.Fatal(err)
	}
	all := doc.Components.Schemas
	for _, kind := range record.Kinds() {
		for union, belongs := range map[string]bool{"ChainRecord": true, "Attestation": kind.HostSigned, "AttestedRecord": kind.HostSigned} {
			t.Run(union+" "+kind.Ver, func(t *testing.T) {
				ref, listed := all[union].Discriminator.Mapping[kind.Ver]
				if listed != belongs {
					t.Fatalf("listed in openapi.json: %v, want %v", listed, belongs)
				}
				if listed {
					all.compare(t, kind.Root(), &schema{Ref: ref})
				}
			})
		}
	}
}
