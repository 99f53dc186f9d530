package suite

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"
)

const (
	nodeRunnerKeys = `jest mocha ava tap vitest jasmine nyc c8`
	nodeTestKeys   = nodeRunnerKeys + ` scripts config wireit nx babel ts-node eslintConfig eslintIgnore prettier stylelint xo standard`
)

var (
	nodeDependencies = []string{"peerDependencies", "optionalDependencies", "devDependencies", "dependencies"}
	// notRegistry finds a version that is a path, an address or another package.
	notRegistry = lazily(`[:/\\]|^\.|\.(tgz|tar|gz)$`)
)

func mergePackageJSON(m merging) (string, error) {
	return mergeJSON(m, func(reviewed, job table) {
		putBack(reviewed, job, nodeTestKeys+" pnpm.{patchedDependencies,packageExtensions}")
		store(job, "workspaces", members(reviewed["workspaces"], job["workspaces"], m.isNewFolder))
		keepAliases(m, reviewed, job)
		existing, added := table{}, map[string]bool{}
		for _, key := range nodeDependencies {
			for name, version := range asTable(reviewed[key]) {
				existing[name] = version
			}
		}
		for _, key := range nodeDependencies {
			for name, version := range asTable(job[key]) {
				text, _ := version.(string)
				added[name] = existing[name] == nil
				if !added[name] && notRegistry().MatchString(text) && lookUpIn(reviewed, key, name) != text {
					asTable(job[key])[name] = existing[name]
				}
			}
		}
		// Node resolves a package's own name before its dependencies, and a folder of helpers by its "main".
		if name, _ := job["name"].(string); existing[name] != nil {
			putBack(reviewed, job, "name")
		}
		if m.inTests {
			putBack(reviewed, job, "main exports")
		}
		for _, key := range []string{"overrides", "resolutions", "pnpm.overrides"} {
			store(job, key, overrides(lookUp(reviewed, key), lookUp(job, key), func(name string) bool { return added[name] }))
		}
	})
}

// keepAliases puts back what the names in "imports" stand for, unless that has moved. A new name stays if no reviewed one covers it.
func keepAliases(m merging, reviewed, job table) {
	aliases := asTable(job["imports"])
	for name, target := range asTable(reviewed["imports"]) {
		text, _ := target.(string)
		if file, _, _ := strings.Cut(text, "*"); aliases == nil || m.isGone(file) {
			continue
		}
		if prefix, _, isPattern := strings.Cut(name, "*"); isPattern {
			maps.DeleteFunc(aliases, func(other string, _ any) bool {
				return strings.HasPrefix(other, prefix) && asTable(reviewed["imports"])[other] == nil
			})
		}
		aliases[name] = target
	}
}

func lookUpIn(t table, key, name string) string {
	text, _ := asTable(t[key])[name].(string)
	return text
}

func mergeDenoJSON(m merging) (string, error) {
	return mergeJSON(m, func(reviewed, job table) {
		putBack(reviewed, job, `tasks test lint fmt exclude workspace scopes compilerOptions`)
	})
}

// mergeJSON writes again only the members that edit changes, since the order within "exports" has a meaning.
func mergeJSON(m merging, edit func(reviewed, job table)) (string, error) {
	var reviewed, job, untouched table
	var reviewedText, jobText map[string]json.RawMessage
	err := errors.Join(
		json.Unmarshal([]byte(m.reviewed), &reviewed), json.Unmarshal([]byte(m.reviewed), &reviewedText),
		json.Unmarshal([]byte(m.job), &job), json.Unmarshal([]byte(m.job), &untouched), json.Unmarshal([]byte(m.job), &jobText))
	if err != nil || job == nil {
		return "", errors.Join(err, errors.New("it isn't a JSON object"))
	}
	if tooDeep(job, 0) {
		return "", errTooDeep
	}
	edit(reviewed, job)
	if reflect.DeepEqual(job, untouched) {
		return m.job, nil
	}
	for key, value := range job {
		if reflect.DeepEqual(value, untouched[key]) {
			job[key] = jobText[key]
		} else if reflect.DeepEqual(value, reviewed[key]) {
			job[key] = reviewedText[key]
		}
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(job)
	return out.String(), err
}

// runnerSections returns the members of a package.json that are a test runner's settings.
func runnerSections(text string) string {
	var manifest map[string]json.RawMessage
	_ = json.Unmarshal([]byte(text), &manifest) // one that doesn't parse has none
	var out strings.Builder
	for key := range strings.FieldsSeq(nodeRunnerKeys) {
		out.Write(manifest[key])
	}
	return out.String()
}
