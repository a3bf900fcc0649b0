package sentinel

import (
	"bytes"
	"maps"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// Import converts rules of one type, or a Nacos export archive, of which an
// empty typ takes every type. A rule gets the same name each time, so a second
// import replaces the first. The error is rules.Problems.
func Import(typ Type, data []byte, opts Options) (Result, error) {
	files := []File{{Type: typ, Data: data}}
	im := newImporter(opts)
	if IsArchive(data) {
		files = im.unpack(typ, data)
	}
	return im.run(files)
}

// File is the content of one data ID.
type File struct {
	DataID string
	Type   Type
	Data   []byte
}

// ImportFiles converts several data IDs into one set. One with no content has no rules.
func ImportFiles(files []File, opts Options) (Result, error) { return newImporter(opts).run(files) }

// ImportFiles reads lists for the app t. If they are edits of what was published from
// opts.Existing, publishedFor has the targets that those may have been written for.
func (t Target) ImportFiles(files []File, opts Options, publishedFor ...Target) (Result, error) {
	im := newImporter(opts)
	im.now, im.publishedFor = t, publishedFor
	return im.run(files)
}

type importer struct {
	*convert.Import
	history
	spellings map[*dialect]map[string]spelling
	flowIDs   map[flowID]string // to the rule's name
	lists     map[string]*list  // by resource
	noted     map[string]bool   // findings made once for a file
	asLoaded  bool              // read only what a client reads
	target    Target            // that the files were published for, as far as they tell
}

func newImporter(opts Options) *importer {
	im := &importer{
		Import: convert.New(opts), history: newHistory(opts.Existing), spellings: map[*dialect]map[string]spelling{},
		flowIDs: map[flowID]string{}, lists: map[string]*list{},
	}
	if opts.Existing != nil {
		for _, l := range opts.Existing.Limits {
			im.flowIDs[flowIDOf(l)] = l.Name
		}
	}
	return im
}

func (im *importer) run(files []File) (Result, error) {
	for _, file := range files {
		im.Source, im.noted = file.DataID, map[string]bool{}
		if file.DataID != "" && len(bytes.TrimSpace(file.Data)) == 0 {
			continue
		}
		elements, err := im.elements(file)
		if err != nil {
			im.Fail(rules.Problem{}.Because(err))
		}
		for i := range elements {
			im.convert(file.Type, &elements[i])
		}
	}
	if im.Existing != nil {
		im.checkLostLimits()
	}
	result, err := im.Result()
	if err == nil && im.Existing != nil {
		result.Set = keepUnchanged(result.Set, im.Existing, im.target)
	}
	return result, err
}

// keepUnchanged prefers each existing rule that Sentinel cannot tell from the
// imported one. Reading back what was published then loses nothing that only
// Sluice has, such as a custom refusal.
func keepUnchanged(imported, existing *rules.Set, target Target) *rules.Set {
	service, gateway := target, target
	gateway.Gateway = true
	byName := map[string]rules.Rule{}
	for _, r := range existing.All() {
		byName[r.Head().Name] = r
	}
	all := imported.All()
	for i, r := range all {
		if old, ok := byName[r.Head().Name]; ok && !rules.Equal(old, r) && (exportAlike(old, r, gateway) || exportAlike(old, r, service)) {
			all[i] = old
		}
	}
	return rules.NewSet(imported.Settings, all)
}

func exportAlike(a, b rules.Rule, target Target) bool {
	x, errA := target.Export(rules.NewSet(rules.Settings{}, []rules.Rule{a}))
	y, errB := target.Export(rules.NewSet(rules.Settings{}, []rules.Rule{b}))
	return errA == nil && errB == nil && len(x.LeftOut) == 0 && maps.EqualFunc(x.JSON, y.JSON, bytes.Equal)
}

func (im *importer) noteOnce(line int, format string, args ...any) {
	if !im.noted[format] {
		im.noted[format] = true
		im.Note(line, "", format, args...)
	}
}

// elements returns a file's rules, from within whatever wraps them.
func (im *importer) elements(file File) ([]tree.Node, error) {
	if javaDialects[file.Type] == nil {
		return nil, tree.Errorf("the rule type must be one of %v, not %s", Types, tree.Quote(string(file.Type)))
	}
	root, err := im.parse(file.Data)
	for err == nil && root.Kind == tree.Object && root.Get("resource") == nil {
		inner := firstOf(root, "data", "rules", "content")
		if inner == nil {
			break
		}
		if root = inner; inner.Kind == tree.Scalar {
			root, err = im.parse([]byte(inner.Text))
		}
	}
	switch {
	case err != nil:
		return nil, err
	case root.Kind != tree.List && root.Kind != tree.Object:
		return nil, tree.Errorf("expected a JSON list of rules, not %s", root)
	case len(root.Each()) > rules.MaxRules:
		return nil, tree.Errorf("there are more than the limit of %d rules", rules.MaxRules)
	}
	return root.Each(), nil
}

func firstOf(n *tree.Node, keys ...string) *tree.Node {
	for _, key := range keys {
		if member := n.Get(key); member != nil {
			return member
		}
	}
	return nil
}

func (im *importer) parse(data []byte) (*tree.Node, error) {
	text, err := tree.Text(data)
	if err != nil {
		return nil, err
	}
	if start := bytes.TrimSpace(text); len(start) == 0 {
		return nil, tree.Errorf("the file is empty; write [] if you mean no rules at all")
	} else if !bytes.ContainsAny(start[:1], "[{/") {
		docs, err := tree.Parse(text)
		if err == nil && len(docs) != 1 {
			err = tree.Errorf("expected one JSON list of rules")
		}
		if err != nil {
			return nil, err
		}
		return &docs[0], nil
	}
	root, err := tree.ParseJSON(text)
	if err != nil {
		if root, err = tree.ParseJSON(strictJSON(text)); err == nil {
			im.noteOnce(0, "this is not strict JSON (comments, trailing commas or loose quotes): fastjson loads it, but Spring Cloud Alibaba loads none of its rules")
		}
	}
	return &root, err
}
