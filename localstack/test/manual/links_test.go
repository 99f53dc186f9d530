package manual_test

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func brokenLinks(folder string, p page, all []page) (broken []string) {
	for _, link := range p.links {
		if strings.HasPrefix(link, "https://") {
			continue
		}
		file, anchor, _ := strings.Cut(link, "#")
		target := p.name
		if file != "" {
			target = path.Join(path.Dir(p.name), file)
		}
		_, err := os.Stat(path.Join(folder, target))
		hasAnchor := func(other page) bool { return other.name == target && slices.Contains(other.anchors, anchor) }
		if err != nil || anchor != "" && !slices.ContainsFunc(all, hasAnchor) {
			broken = append(broken, link)
		}
	}
	return broken
}

func TestLinksLeadSomewhere(t *testing.T) {
	all := pages(t)
	for _, p := range all {
		for _, link := range brokenLinks(root, p, all) {
			t.Errorf("%s links to %s, which doesn't exist", p.name, link)
		}
	}
	bad := parsePage("docs/api.md", []byte("[a](gone.md), [b](../README.md#gone) and [c](../README.md#countersign)"))
	if got := brokenLinks(root, bad, all); !slices.Equal(got, bad.links[:2]) {
		t.Errorf("of two broken links, found %q", got)
	}
}

func TestLinksLeadSomewhereInARelease(t *testing.T) {
	folder, all := t.TempDir(), pages(t)
	pack := exec.Command("sh", "infra/packaging/manual.sh", folder)
	pack.Dir, pack.Stderr = root, t.Output()
	if err := pack.Run(); err != nil {
		t.Fatal(err)
	}
	for _, p := range all {
		for _, link := range brokenLinks(folder, p, all) {
			t.Errorf("%s links to %s, which a release lacks", p.name, link)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	all := pages(t)
	readme := all[slices.IndexFunc(all, func(p page) bool { return p.name == "README.md" })]
	for _, p := range all {
		if p.name != readme.name && !slices.Contains(readme.links, p.name) {
			t.Errorf("README.md doesn't link to %s", p.name)
		}
	}
}
