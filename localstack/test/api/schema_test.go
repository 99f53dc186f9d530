package api

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// eachMember visits every member under value, and of a list only its first entry's.
func eachMember(value any, pointer string, visit func(object map[string]any, name, pointer string)) {
	switch value := value.(type) {
	case []any:
		eachMember(value[0], pointer+"/0", visit)
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			visit(value, name, pointer+"/"+name)
			eachMember(value[name], pointer+"/"+name, visit)
		}
	}
}

// signAsItIs signs any document, where [record.Attest] would refuse or complete it.
func (h host) signAsItIs(doc map[string]any) []byte {
	unsigned := must(canon.Parse(must(json.Marshal(doc))))
	signature := record.NewSignature(h.daemon.PublicKey, ed25519.Sign(h.key, []byte(record.ExecHash(unsigned))))
	return must(unsigned.With(map[string]any{record.ExecSignatureMember: signature})).Bytes()
}

// The schema is exact when it and the API agree on every value in every member.
func TestTheSchemaTakesWhatTheAPITakes(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	// This is kin-openapi's own validator. There it would compile the schema for each value.
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(0, compiler.AddResource("openapi.json", decoded[any](admin.get("/openapi.json"))))
	h, schema := admin.host(), compiler.MustCompile("openapi.json#/components/schemas/Attestation")
	values := []any{absent{}, nil, "", record.Unknown, "a word", -1, 1.5, true, []any{}, []any{nil}, map[string]any{}}
	for _, limit := range []int{record.MaxWord, record.MaxReasons, record.MaxName, record.MaxCommand, record.MaxTask} {
		values = append(values, strings.Repeat("x", limit), strings.Repeat("x", limit+1))
	}
	// A schema can't compare one member with another, or with the enrolment.
	compared := []string{"/job_id", "/org_id", "/execution/daemon_id", "/execution/fleet_id", "/execution/mode"}

	other, tried := admin.host(), 0
	for _, text := range [][]byte{h.sign("a", fullJob), h.anchor(1, "head")} {
		doc := decoded[map[string]any](answer{t: t, body: text})
		delete(doc, record.ExecSignatureMember)
		eachMember(doc, "", func(object map[string]any, name, pointer string) {
			if slices.Contains(compared, pointer) {
				return
			}
			original := object[name]
			defer func() { object[name] = original }()
			_, isText := original.(string)
			for _, value := range values {
				if long, _ := value.(string); len(long) >= record.MaxWord && !isText {
					continue
				}
				object[name] = value
				if value == (absent{}) {
					delete(object, name)
				}
				signed := h.signAsItIs(doc)
				// Another host gets 403 once the format has passed, so nothing is sealed.
				a := other.attest(signed)
				refused := a.status != http.StatusForbidden
				err := schema.Validate(decoded[any](answer{t: t, body: signed}))
				tried++
				if refused != (err != nil) {
					t.Errorf("%s = %.20s: the API answers %d %.200s, and the schema says %.200v",
						pointer, fmt.Sprintf("%#v", value), a.status, a.body, err)
				}
			}
		})
	}
	if tried < 1000 {
		t.Errorf("only %d attestations were tried", tried)
	}
	t.Logf("%d attestations", tried)
}

// signWith returns a job's attestation with one member set to any value.
func (h host) signWith(job, member string, value any) []byte {
	doc := decoded[map[string]any](answer{t: h.t, body: h.sign(job)})
	delete(doc, record.ExecSignatureMember)
	return h.signAsItIs(payload{doc: doc}.with(member, value).doc)
}

func TestAFactThatIsLeftOutIsNamed(t *testing.T) {
	h := start(t, inMemory).org("acme").host()
	for _, value := range []any{absent{}, nil, ""} {
		h.attest(h.signWith("a", "subject.base_commit", value)).
			refused(http.StatusBadRequest, wire.CodeMalformed, `"/subject/base_commit" is missing, null or empty`)
	}
}

func TestFreeTextMayBeEmpty(t *testing.T) {
	h := start(t, inMemory).org("acme").host()
	for _, member := range []string{"intent.task", "intent.idempotency_key", "subject.ref", "verification.test_cmd"} {
		h.attest(h.signWith(member, member, "")).is(http.StatusCreated)
	}
	h.attest(h.signWith("another", "intent.idempotency_key", "")).is(http.StatusCreated)
}
