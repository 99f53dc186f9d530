package suite

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
)

const maxNesting = 100

// An element is a part of an XML file, without its comments and layout.
type element struct {
	name, text string
	attributes []xml.Attr
	children   []*element
}

func qualified(name xml.Name) string { return strings.TrimPrefix(name.Space+":"+name.Local, ":") }

func parseXML(text string) (*element, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// Whatever is declared, only UTF-8 gets through.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	open := []*element{{}}
	for {
		token, err := decoder.RawToken()
		last := open[len(open)-1]
		if errors.Is(err, io.EOF) && len(open) == 1 && len(last.children) == 1 {
			return last.children[0], nil
		}
		if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			e := &element{name: qualified(token.Name), attributes: token.Attr}
			last.children, open = append(last.children, e), append(open, e)
		case xml.EndElement:
			if qualified(token.Name) != last.name {
				return nil, errors.New("its tags don't match")
			}
			last.text, open = strings.TrimSpace(last.text), open[:len(open)-1]
		case xml.CharData:
			if last.text != "" || strings.TrimSpace(string(token)) != "" {
				last.text += string(token)
			}
		case xml.Directive:
			return nil, errors.New("it has a document type")
		}
		if len(open) > maxNesting {
			return nil, errTooDeep
		}
	}
}

func (e *element) String() string {
	var out strings.Builder
	e.write(&out)
	return out.String()
}

func (e *element) write(out *strings.Builder) {
	out.WriteString("<" + e.name)
	for _, a := range e.attributes {
		out.WriteString(" " + qualified(a.Name) + `="`)
		xml.Escape(out, []byte(a.Value))
		out.WriteString(`"`)
	}
	out.WriteString(">")
	xml.Escape(out, []byte(e.text))
	for _, child := range e.children {
		child.write(out)
	}
	out.WriteString("</" + e.name + ">\n")
}

// child returns the first child of a name, or an empty element that isn't in the file.
func (e *element) child(name string) *element {
	for _, child := range e.children {
		if child.name == name {
			return child
		}
	}
	return &element{name: name}
}

func (e *element) attribute(name string) string {
	for _, a := range e.attributes {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// restore gives e the reviewed children in place of those that are settings. If they are the same, their order stays.
func (e *element) restore(reviewed *element, isSetting func(*element) bool) {
	settingsOf := func(parent *element) []*element {
		return slices.DeleteFunc(slices.Clone(parent.children), func(child *element) bool { return !isSetting(child) })
	}
	wanted := settingsOf(reviewed)
	if !slices.EqualFunc(wanted, settingsOf(e), func(a, b *element) bool { return a.String() == b.String() }) {
		e.children = append(wanted, slices.DeleteFunc(e.children, isSetting)...)
	}
}

// edit changes a child, which is added if it wasn't there and now has children.
func (e *element) edit(name string, change func(*element)) {
	child := e.child(name)
	change(child)
	if len(child.children) > 0 && !slices.Contains(e.children, child) {
		e.children = append(e.children, child)
	}
}

func parseBoth(m merging) (reviewed, job *element, err error) {
	reviewed, reviewedErr := parseXML(m.reviewed)
	job, jobErr := parseXML(m.job)
	return reviewed, job, errors.Join(reviewedErr, jobErr)
}

var (
	pomSettings = wordSet(`build profiles packaging pluginRepositories`)
	// pomVersion finds the properties that stay. Any other might be one that Surefire reads.
	pomVersion = lazily(`(?i)version$|^version\.|^revision$|^maven\.compiler\.(source|target|release)$|encoding$`)
)

func mergePOM(m merging) (string, error) {
	reviewed, job, err := parseBoth(m)
	if err != nil {
		return "", err
	}
	untouched := job.String()
	sameParent := coordinates(job.child("parent")) == coordinates(reviewed.child("parent"))
	job.restore(reviewed, func(e *element) bool { return pomSettings[e.name] || e.name == "parent" && !sameParent })
	job.edit("parent", func(parent *element) { parent.restore(reviewed.child("parent"), isNotVersion) })
	job.edit("properties", func(properties *element) {
		properties.restore(reviewed.child("properties"), func(e *element) bool { return !pomVersion().MatchString(e.name) })
	})
	job.edit("modules", func(modules *element) {
		modules.restore(reviewed.child("modules"), func(e *element) bool { return !m.isNewFolder(e.text) })
	})
	mergeDependencies(reviewed, job)
	job.edit("dependencyManagement", func(managed *element) { mergeDependencies(reviewed.child("dependencyManagement"), managed) })
	if merged := job.String(); merged != untouched {
		return merged, nil
	}
	return m.job, nil
}

func isNotVersion(e *element) bool { return e.name != "version" }

func coordinates(e *element) string {
	return e.child("groupId").text + ":" + e.child("artifactId").text
}

func mergeDependencies(reviewed, job *element) {
	existing := map[string]*element{}
	key := func(e *element) string { return coordinates(e) + ":" + e.child("classifier").text }
	isEngine := func(e *element) bool { return testEngine().MatchString(e.child("artifactId").text) }
	for _, e := range reviewed.child("dependencies").children {
		existing[key(e)] = e
	}
	job.edit("dependencies", func(list *element) {
		list.children = slices.DeleteFunc(list.children, func(e *element) bool { return existing[key(e)] == nil && isEngine(e) })
		kept := map[string]bool{}
		for _, e := range list.children {
			kept[key(e)] = true
			if old := existing[key(e)]; old != nil && (isEngine(e) || e.child("systemPath").text != "") {
				e.restore(old, isNotVersion)
			}
		}
		for _, e := range reviewed.child("dependencies").children {
			if !kept[key(e)] && isEngine(e) {
				list.children = append(list.children, e)
			}
		}
	})
}

var (
	msbuildItems = wordSet(`PackageReference PackageVersion ProjectReference FrameworkReference Compile EmbeddedResource`)
	// msbuildProperties stay. Any other might turn the tests off.
	msbuildProperties = wordSet(`{,Assembly,File,Package,Lang}Version VersionPrefix VersionSuffix TargetFramework Nullable ImplicitUsings`,
		`AllowUnsafeBlocks Authors Description`)
	versionAttribute = lazily(` Version="[^"]*"`)
)

func mergeMSBuild(m merging) (string, error) {
	reviewed, job, err := parseBoth(m)
	if err != nil {
		return "", err
	}
	takeFreeParts(reviewed)
	free := takeFreeParts(job)
	if versionAttribute().ReplaceAllString(reviewed.String(), "") == versionAttribute().ReplaceAllString(job.String(), "") {
		return m.job, nil
	}
	reviewed.children = append(free, reviewed.children...)
	return reviewed.String(), nil
}

// takeFreeParts removes from a project the dependencies, sources and versions that a job may change, and returns them in their groups.
func takeFreeParts(project *element) (groups []*element) {
	isFree := func(e *element) bool {
		include := strings.ReplaceAll(e.attribute("Include"), `\`, "/")
		return msbuildProperties[e.name] || msbuildItems[e.name] && include != "" && !testEngine().MatchString(include) &&
			(e.name != "Compile" || !isTest(include))
	}
	project.children = slices.DeleteFunc(project.children, func(group *element) bool {
		if group.name != "ItemGroup" && group.name != "PropertyGroup" {
			return false
		}
		free := slices.DeleteFunc(slices.Clone(group.children), func(e *element) bool { return !isFree(e) })
		if len(free) > 0 {
			groups = append(groups, &element{name: group.name, attributes: group.attributes, children: free})
		}
		group.children = slices.DeleteFunc(group.children, isFree)
		return len(group.children) == 0
	})
	return groups
}
