package tree

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

func parseYAML(data []byte) ([]Node, error) {
	var (
		docs []Node
		r    yamlReader
	)
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, yamlError(data, err)
		}
		root, err := r.value(doc.Content[0], 1, false)
		if err != nil {
			return nil, err
		}
		if root.Kind != Null {
			docs = append(docs, root)
		}
	}
}

type yamlReader struct {
	aliasBytes int
}

// nodeBytes is what an alias is charged for each value besides its text.
const nodeBytes = 16

func (r *yamlReader) value(y *yaml.Node, depth int, aliased bool) (Node, error) {
	if depth > MaxDepth+1 {
		return Node{}, tooDeep(y.Line)
	}
	if aliased {
		if r.aliasBytes += nodeBytes + len(y.Value); r.aliasBytes > MaxAliasBytes {
			return Node{}, ErrorAt(y.Line, "YAML aliases expand to more than the limit of %d MiB", MaxAliasBytes>>20)
		}
	}
	n := Node{Line: y.Line}
	if y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!") {
		return n, ErrorAt(y.Line, "%s reads as a YAML tag; put text that starts with ! in quotes", Quote(y.Tag))
	}
	switch y.Kind {
	case yaml.AliasNode:
		return r.value(y.Alias, depth, true)
	case yaml.MappingNode:
		return r.object(y, depth, aliased)
	case yaml.SequenceNode:
		n.Kind, n.Items = List, make([]Node, len(y.Content))
		for i, item := range y.Content {
			var err error
			if n.Items[i], err = r.value(item, depth+1, aliased); err != nil {
				return n, err
			}
		}
	default:
		n.Text = y.Value
		if y.Tag != "!!null" {
			n.Kind = Scalar
		}
	}
	return n, nil
}

func (r *yamlReader) object(y *yaml.Node, depth int, aliased bool) (Node, error) {
	n := Node{Kind: Object, Line: y.Line, Items: make([]Node, 0, len(y.Content)/2)}
	var merged []Node
	for i := 0; i < len(y.Content); i += 2 {
		key, err := r.value(y.Content[i], depth+1, aliased)
		if err != nil {
			return n, err
		}
		if key.Kind == List || key.Kind == Object {
			return n, ErrorAt(key.Line, "a field's name must be text, not %s", &key)
		}
		item, err := r.value(y.Content[i+1], depth+1, aliased)
		if err != nil {
			return n, err
		}
		if y.Content[i].Tag == "!!merge" {
			merged = append(merged, item.Each()...)
			continue
		}
		item.Key, item.Line = key.Text, y.Content[i].Line
		n.Items = append(n.Items, item)
	}
	return n, n.inherit(merged)
}

// inherit adds the members of YAML's << that n does not have itself.
func (n *Node) inherit(parents []Node) error {
	if len(parents) == 0 {
		return nil
	}
	has := make(map[string]bool)
	for _, item := range n.Items {
		has[item.Key] = true
	}
	for _, parent := range parents {
		if parent.Kind != Object {
			return ErrorAt(parent.Line, "<< takes an object, not %s", &parent)
		}
		for _, item := range parent.Items {
			if !has[item.Key] {
				has[item.Key] = true
				n.Items = append(n.Items, item)
			}
		}
	}
	return nil
}
