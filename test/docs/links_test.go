// Package docs checks the manual's links. It needs no server.
package docs

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub makes a heading's anchor by dropping these characters and joining its words with hyphens.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkResolves(t *testing.T) {
	root := os.DirFS("../..")
	for _, page := range append(manual(t, root), "README.md", "CHANGELOG.md") {
		for _, target := range brokenLinks(t, root, page) {
			t.Errorf("%s links to %s, which does not exist", page, target)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	root := os.DirFS("../..")
	listed := links(t, root, "README.md")
	for _, page := range manual(t, root) {
		if !slices.Contains(listed, page) {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	root := fstest.MapFS{
		"a/one.md": {Data: []byte("# One\n[a](#one) [b](../two.md#its-flag-2) [c](https://example.com/x) `[d](code)`\n" +
			"[e](two.md) [f](#two) [g](../two.md#comment)")},
		"two.md": {Data: []byte("## Its `flag`, 2\n```sh\n# comment\n```\n")},
	}
	want := []string{"two.md", "#two", "../two.md#comment"}
	if got := brokenLinks(t, root, "a/one.md"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// manual lists the pages below docs.
func manual(t *testing.T, root fs.FS) []string {
	t.Helper()
	var pages []string
	err := fs.WalkDir(root, "docs", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	return pages
}

func brokenLinks(t *testing.T, root fs.FS, page string) []string {
	t.Helper()
	return slices.DeleteFunc(links(t, root, page), func(target string) bool { return resolves(t, root, page, target) })
}

func resolves(t *testing.T, root fs.FS, page, target string) bool {
	t.Helper()
	address, err := url.Parse(target)
	if err != nil {
		return false
	}
	if address.IsAbs() {
		return true
	}
	file := page
	if address.Path != "" {
		file = path.Join(path.Dir(page), address.Path)
	}
	if _, err := fs.Stat(root, file); err != nil {
		return false
	}
	return address.Fragment == "" || slices.Contains(anchors(t, root, file), address.Fragment)
}

func links(t *testing.T, root fs.FS, page string) []string {
	t.Helper()
	var targets []string
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, root, page), ""), -1) {
		targets = append(targets, match[1])
	}
	return targets
}

func anchors(t *testing.T, root fs.FS, page string) []string {
	t.Helper()
	var names []string
	for _, match := range heading.FindAllStringSubmatch(prose(t, root, page), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

// prose is a page without its blocks of code.
func prose(t *testing.T, root fs.FS, page string) string {
	t.Helper()
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(text), "")
}
