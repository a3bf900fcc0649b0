package spring

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A setting is a property with all below it, bound as Spring binds them: nested keys,
// dotted names, [0] and [a.b] are spellings of one tree. A nil setting is an absent one.
type setting struct {
	key      string // as it was first written
	name     string // the whole name, for findings
	line     int
	text     string
	members  []*setting // in the order of the file
	byKey    map[string]*setting
	document int // the last one to set an item of this list
}

// maxNameParts bounds the depth that dots add to a document's own.
const maxNameParts = 2 * tree.MaxDepth

var namePart = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// splitName leaves a path whole, as a rate-limit section may have one for a key.
func splitName(name string) []string {
	if strings.HasPrefix(name, "/") {
		return []string{name}
	}
	return namePart.FindAllString(name, maxNameParts+1)
}

// identity is what two spellings of a key have in common. Paths differ by case and dashes.
func identity(key string) string {
	if key = strings.Trim(key, "[]"); strings.HasPrefix(key, "/") {
		return key
	}
	return tree.Fold(key)
}

func index(key string) (int, bool) {
	i, err := strconv.Atoi(strings.Trim(key, "[]"))
	return i, err == nil && i >= 0
}

// bind lays n, which is of that document and that deep, over the setting.
func (s *setting) bind(n *tree.Node, document, depth int) error {
	if n.Kind == tree.List && s.document == document {
		return tree.ErrorAt(n.Line, "%s is given twice; make one list of the two", s.name)
	}
	if len(n.Items) == 0 {
		s.text, s.line = strings.ReplaceAll(n.Text, hiddenAt, "@"), n.Line
		if n.Kind == tree.List {
			s.members, s.byKey = nil, nil
		}
		return nil
	}
	for i := range n.Items {
		item := &n.Items[i]
		keys := splitName(item.Key)
		if n.Kind == tree.List {
			keys = []string{"[" + strconv.Itoa(i) + "]"}
		}
		if depth+len(keys) > maxNameParts {
			return tree.ErrorAt(item.Line, "nested more than %d levels deep", maxNameParts)
		}
		member := s
		for _, key := range keys {
			member = member.member(key, item.Line, document)
		}
		if err := member.bind(item, document, depth+len(keys)); err != nil {
			return err
		}
	}
	return nil
}

// maxWholeName is above any of Spring's names, and keeps a long key from being copied into all below it.
const maxWholeName = 256

// member finds or adds one. A list never mixes documents: a later one replaces it whole.
func (s *setting) member(key string, line, document int) *setting {
	if _, isItem := index(key); isItem && s.document != document {
		s.members, s.byKey, s.document = nil, nil, document
	}
	if member := s.byKey[identity(key)]; member != nil {
		return member
	}
	name := s.name + "." + key
	if s.name == "" || strings.HasPrefix(key, "[") {
		name = s.name + key
	}
	if len(name) > maxWholeName {
		name = s.name
	}
	member := &setting{key: key, name: name, line: line}
	if s.byKey == nil {
		s.byKey = map[string]*setting{}
	}
	s.byKey[identity(key)] = member
	s.members = append(s.members, member)
	return member
}

// get returns the setting with that dotted name below this one.
func (s *setting) get(name string) *setting {
	for _, key := range splitName(name) {
		if s == nil {
			break
		}
		s = s.byKey[identity(key)]
	}
	return s
}

func (s *setting) blank() bool {
	return s == nil || len(s.members) == 0 && strings.TrimSpace(s.text) == ""
}

func (s *setting) isList() bool {
	return s != nil && len(s.members) > 0 && !slices.ContainsFunc(s.members, func(member *setting) bool {
		_, isItem := index(member.key)
		return !isItem
	})
}

// each returns the items of a list by their indexes, or a lone value as a list of one.
func (s *setting) each() []*setting {
	if s.blank() {
		return nil
	}
	if !s.isList() {
		return []*setting{s}
	}
	return slices.SortedStableFunc(slices.Values(s.members), func(a, b *setting) int {
		i, _ := index(a.key)
		j, _ := index(b.key)
		return cmp.Compare(i, j)
	})
}

// fields returns the members of an object.
func (s *setting) fields() []*setting {
	if s == nil || s.isList() {
		return nil
	}
	return s.members
}
