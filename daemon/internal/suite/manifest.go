package suite

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
)

// A manifest is a kind of file that has both dependencies, which stay as the job left them, and settings for tests.
type manifest struct {
	names *names
	// merge returns the job's text with the reviewed settings put back, or that very text if they are as reviewed.
	merge func(m merging) (string, error)
	// empty stands in for the reviewed text of a new manifest. If it is "", a new one is removed.
	empty string
}

// A merging is the two versions of a manifest, with no byte-order mark and with Unix line ends.
type merging struct {
	reviewed, job string
	// isNewFolder reports whether the job made a folder, named from the manifest's own.
	isNewFolder func(string) bool
	// isGone reports whether the job removed a file or a folder, named in the same way.
	isGone func(string) bool
	// remains reports whether a reviewed file is still there.
	remains func(string) bool
	// inTests is set if the manifest's folder is named as tests are.
	inTests bool
}

// oddLineEnds end a line for some tools, such as pytest and Gradle, so they could hide a setting in a line that stays.
const oddLineEnds = "\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"

var manifests = []manifest{
	{newNames(`package.json`), mergePackageJSON, "{}"},
	{newNames(`deno.json`), mergeDenoJSON, "{}"},
	{newNames(`pyproject.toml`), mergePyproject, "\n"},
	{newNames(`setup.cfg`), mergeSetupCfg, "\n"},
	{newNames(`requirements*.txt requirements/*.txt *-requirements.txt`), requirementLines.merge, "\n"},
	{newNames(`cargo.toml`), mergeCargo, ""},
	{newNames(`go.mod`), mergeGoMod, ""},
	{newNames(`go.work`), mergeGoWork, ""},
	{newNames(`pom.xml`), mergePOM, ""},
	{newNames(`{build,settings}.gradle{,.kts}`), gradleLines.merge, ""},
	{newNames(`gemfile gems.rb`), gemfileLines.merge, ""},
	{newNames(`*.{cs,fs,vb}proj directory.packages.props`), mergeMSBuild, ""},
	{newNames(`.gitmodules`), mergeGitmodules, "\n"},
}

func manifestFor(name string) (manifest, bool) {
	for _, m := range manifests {
		if m.names.match(name) {
			return m, true
		}
	}
	return manifest{}, false
}

func (c *comparison) judgeManifest(name string, m manifest) (merged []byte, inSuite bool) {
	dir, reviewed := path.Dir(name), c.reviewed.text(name)
	if !c.reviewed.has(name) {
		if !c.reviewed.has(dir) && c.named(dir+"/file") {
			return nil, true
		}
		// A new package has no reviewed test to hide.
		if !c.reviewed.has(dir) || path.Base(name) == "go.mod" && !c.reviewed.holds(dir, tests) {
			return nil, false
		}
		reviewed = cmp.Or(m.empty, c.firstGoModule(name))
		if reviewed == "" {
			return nil, true
		}
	} else if !c.reviewed.isFile(name) {
		return nil, true
	}
	job := c.job.text(name)
	if !c.job.isFile(name) || len(job) > maxParsed || len(reviewed) > maxParsed || strings.ContainsAny(job, oddLineEnds) {
		return nil, true
	}
	isNewFolder := func(folder string) bool {
		folder = path.Join(dir, folder)
		return !c.reviewed.has(folder) && c.job.isDir(folder) && !isTest(folder+"/file")
	}
	isGone := func(file string) bool {
		file = path.Join(dir, file)
		return fs.ValidPath(file) && c.reviewed.has(file) && !c.job.has(file)
	}
	remains := func(file string) bool {
		file = path.Join(dir, file)
		return fs.ValidPath(file) && c.reviewed.has(file) && c.job.has(file)
	}
	text, err := m.merge(merging{reviewed, job, isNewFolder, isGone, remains, isTest(dir + "/file")})
	if err != nil {
		return nil, true
	}
	if text == job {
		text = c.job.raw(name)
	}
	return append([]byte{}, text...), true
}

// A table is a decoded JSON object or TOML table.
type table = map[string]any

// maxKeyPath bounds the keys above a value, with ten bytes for each level. An encoder repeats them, or indents, for every value.
const maxKeyPath = 1000

var errTooDeep = errors.New("it is nested too deep")

func tooDeep(value any, above int) bool {
	if above > maxKeyPath {
		return true
	}
	for key, inner := range asTable(value) {
		if tooDeep(inner, above+len(key)+10) {
			return true
		}
	}
	return slices.ContainsFunc(asList(value), func(inner any) bool { return tooDeep(inner, above+10) })
}

// lookUp returns the value at a path of keys with dots between them, or nil.
func lookUp(t table, keys string) any {
	key, rest, nested := strings.Cut(keys, ".")
	if !nested {
		return t[key]
	}
	return lookUp(asTable(t[key]), rest)
}

func asTable(value any) table {
	t, _ := value.(table)
	return t
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

// store sets the value at a path of keys. nil removes it.
func store(t table, keys string, value any) {
	key, rest, nested := strings.Cut(keys, ".")
	switch {
	case !nested:
		setKey(t, key, value)
	case asTable(t[key]) != nil:
		store(asTable(t[key]), rest, value)
	case value != nil:
		t[key] = table{}
		store(t, keys, value)
	}
}

func setKey(t table, key string, value any) {
	if value == nil {
		delete(t, key)
	} else {
		t[key] = value
	}
}

func putBack(reviewed, job table, keys string) {
	for _, key := range slices.Sorted(maps.Keys(wordSet(keys))) {
		store(job, key, lookUp(reviewed, key))
	}
}

// overrides returns the reviewed overrides, and those of the job that are for its new dependencies.
func overrides(reviewed, job any, isNew func(name string) bool) any {
	merged := table{}
	for name, value := range asTable(job) {
		if isNew(name) {
			merged[name] = value
		}
	}
	if len(merged) == 0 {
		return reviewed
	}
	maps.Copy(merged, asTable(reviewed))
	return merged
}

// members returns the reviewed list, and what the job added to it that is new in the tree.
func members(reviewed, job any, isNew func(string) bool) any {
	var added, others []any
	for _, member := range asList(job) {
		if name, ok := member.(string); ok && isNew(name) && !slices.Contains(asList(reviewed), member) {
			added = append(added, member)
		} else {
			others = append(others, member)
		}
	}
	switch {
	case len(added) == 0:
		return reviewed
	case reflect.DeepEqual(others, asList(reviewed)):
		return job
	}
	return slices.Concat(asList(reviewed), added)
}
