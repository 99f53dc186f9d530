package suite

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const maxTOMLParts = 20_000

var (
	// packagingTools have tables in pyproject.toml that stay, but for the keys that mergePyproject names.
	packagingTools  = wordSet(`setuptools setuptools_scm poetry uv hatch pdm flit maturin scikit-build pixi rye`)
	requirementName = lazily(`^[\w.-]*`)
)

func mergeTOML(m merging, edit func(reviewed, job table)) (string, error) {
	// The parser recurses at each bracket, and its time grows with the square of the number of keys.
	if strings.Count(m.job, "[")+strings.Count(m.job, "{")+strings.Count(m.job, "=") > maxTOMLParts {
		return "", errors.New("it has too many parts")
	}
	reviewed, job, untouched := table{}, table{}, table{}
	err := errors.Join(
		toml.Unmarshal([]byte(m.reviewed), &reviewed), toml.Unmarshal([]byte(m.job), &job), toml.Unmarshal([]byte(m.job), &untouched))
	if err != nil {
		return "", err
	}
	if tooDeep(job, 0) {
		return "", errTooDeep
	}
	edit(reviewed, job)
	if reflect.DeepEqual(job, untouched) {
		return m.job, nil
	}
	text, err := toml.Marshal(job)
	return string(text), err
}

func mergePyproject(m merging) (string, error) {
	return mergeTOML(m, func(reviewed, job table) {
		for _, t := range []table{reviewed, job} {
			for _, tool := range slices.Sorted(maps.Keys(asTable(t["tool"]))) {
				if !packagingTools[tool] {
					store(job, "tool."+tool, lookUp(reviewed, "tool."+tool))
				}
			}
		}
		putBack(reviewed, job, `project.entry-points.pytest11 {project,tool.poetry}.scripts.{pytest,tox,nox} build-system.backend-path
			tool.poetry.plugins.pytest11 tool.hatch.{envs,build.hooks} tool.{pdm,rye}.scripts tool.pixi.tasks tool.setuptools.cmdclass
			tool.uv.{workspace,override-dependencies} tool.pdm.resolution`)

		existing := table{}
		for _, list := range requirementLists(reviewed) {
			for _, requirement := range list {
				existing[pythonName(requirement)] = requirement
			}
		}
		for _, list := range requirementLists(job) {
			for i, requirement := range list {
				if text, _ := requirement.(string); strings.Contains(text, "@") && existing[pythonName(text)] != nil {
					list[i] = existing[pythonName(text)]
				}
			}
		}
		isNew := func(name string) bool { return existing[pythonName(name)] == nil }
		store(job, "tool.uv.sources", overrides(lookUp(reviewed, "tool.uv.sources"), lookUp(job, "tool.uv.sources"), isNew))
		keepSources(dependencyTables(asTable(lookUp(reviewed, "tool.poetry"))), dependencyTables(asTable(lookUp(job, "tool.poetry"))))
	})
}

func pythonName(requirement any) string {
	text, _ := requirement.(string)
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(requirementName().FindString(strings.TrimSpace(text))))
}

func requirementLists(t table) [][]any {
	lists := [][]any{asList(lookUp(t, "project.dependencies")), asList(lookUp(t, "tool.uv.dev-dependencies"))}
	for _, key := range []string{"project.optional-dependencies", "dependency-groups"} {
		groups := asTable(lookUp(t, key))
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			lists = append(lists, asList(groups[group]))
		}
	}
	return lists
}

// dependencyTables returns Cargo's or Poetry's tables of dependencies, at any depth.
func dependencyTables(t table) (found []table) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if inner := asTable(t[key]); strings.HasSuffix(key, "dependencies") {
			found = append(found, inner)
		} else {
			found = append(found, dependencyTables(inner)...)
		}
	}
	return found
}

// keepSources puts back each existing dependency that the job takes from somewhere else. It returns those that are new.
func keepSources(reviewed, job []table) (added map[string]bool) {
	source := func(dependency any) []any {
		t := asTable(dependency)
		return []any{t["path"], t["git"], t["url"], t["package"], t["registry"]}
	}
	existing, added := map[string][]any{}, map[string]bool{}
	for _, t := range reviewed {
		for name, dependency := range t {
			existing[name] = append(existing[name], dependency)
		}
	}
	for _, t := range job {
		for name, dependency := range t {
			hasSameSource := func(other any) bool { return reflect.DeepEqual(source(other), source(dependency)) }
			if existing[name] == nil {
				added[name] = true
			} else if !hasSameSource(nil) && !slices.ContainsFunc(existing[name], hasSameSource) {
				t[name] = existing[name][0]
			}
		}
	}
	return added
}

func mergeCargo(m merging) (string, error) {
	return mergeTOML(m, func(reviewed, job table) {
		// "project" is Cargo's older name for "package".
		putBack(reviewed, job, `project test bench profile lints replace lib.{path,test,doctest,harness,required-features}
			package.{build,autotests,autolib,autobins,workspace} workspace.{exclude,default-members,lints}`)
		if reviewed["lib"] == nil && len(asTable(job["lib"])) == 0 {
			delete(job, "lib")
		}
		store(job, "workspace.members", members(lookUp(reviewed, "workspace.members"), lookUp(job, "workspace.members"), m.isNewFolder))
		added := keepSources(dependencyTables(reviewed), dependencyTables(job))
		isNew := func(name string) bool { return added[name] }

		patches := maps.Collect(maps.All(asTable(reviewed["patch"])))
		for registry, patch := range asTable(job["patch"]) {
			setKey(patches, registry, overrides(patches[registry], patch, isNew))
		}
		delete(job, "patch")
		if len(patches) > 0 {
			job["patch"] = patches
		}

		// A test may be behind a feature, so a reviewed feature turns on what it did, and only new things besides.
		features := asTable(reviewed["features"])
		isNewFeature := func(name string) bool { return features[name] == nil }
		for name, list := range features {
			store(job, "features."+name, members(list, asTable(job["features"])[name], isNewFeature))
		}
		if features["default"] == nil {
			store(job, "features.default", members(nil, lookUp(job, "features.default"), isNewFeature))
		}
		mergeCargoPrograms(m, reviewed, job)
	})
}

// mergeCargoPrograms keeps the reviewed [[bin]] tables, and the job's new ones without the keys that turn tests off.
func mergeCargoPrograms(m merging, reviewed, job table) {
	programs := slices.Clone(asList(reviewed["bin"]))
	for _, program := range asList(job["bin"]) {
		hasSameName := func(other any) bool { return reflect.DeepEqual(asTable(other)["name"], asTable(program)["name"]) }
		if !slices.ContainsFunc(asList(reviewed["bin"]), hasSameName) {
			putBack(nil, asTable(program), `test harness required-features`)
			// With the name of a program that Cargo finds by itself, a path would leave that one and its tests out.
			name, _ := asTable(program)["name"].(string)
			isMain := name == lookUp(job, "package.name") && m.remains("src/main.rs")
			if isMain && asTable(program)["path"] != "src/main.rs" || isFoundElsewhere(m, name, asTable(program)["path"]) {
				delete(asTable(program), "path")
			}
			programs = append(programs, program)
		}
	}
	if len(programs) > 0 {
		job["bin"] = programs
	}
}

func isFoundElsewhere(m merging, program string, given any) bool {
	return slices.ContainsFunc([]string{"src/bin/" + program + ".rs", "src/bin/" + program + "/main.rs"}, func(file string) bool {
		return m.remains(file) && given != file
	})
}
