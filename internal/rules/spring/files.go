package spring

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/magiconair/properties"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// read returns the documents of a YAML, JSON or properties file. Pasted text has no
// name, so the form is told from the content.
func read(data []byte) ([]tree.Node, error) {
	data, err := tree.Text(data)
	if err != nil {
		return nil, err
	}
	if assignment.Match(data) {
		return readProperties(data)
	}
	return tree.Parse(mavenPlaceholder.ReplaceAll(data, []byte(hiddenAt+"$1@")))
}

// assignment finds name=value on the first line that says anything, or at the margin. YAML allows neither.
var assignment = regexp.MustCompile(`(?m)(\A(\s*[#!].*\n)*\s*|^)[A-Za-z][^\s:=]*[ \t]*=`)

// Maven fills in @name@ before Spring reads the file. No plain YAML value may start with @,
// so a character for private use stands in for it until the value is bound.
var mavenPlaceholder = regexp.MustCompile(`@([A-Za-z][\w.-]*)@`)

const hiddenAt = "\ue000"

// readProperties gives each property to the parser by itself, as that keeps no line numbers.
func readProperties(data []byte) ([]tree.Node, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	docs := []tree.Node{{Kind: tree.Object, Line: 1}}
	for _, entry := range propertyEntries(data) {
		if text := strings.TrimRight(string(entry.text), " \t\r\n"); text == "#---" || text == "!---" {
			docs = append(docs, tree.Node{Kind: tree.Object, Line: entry.line + 1})
			continue
		}
		parsed, err := loader.LoadBytes(entry.text)
		if err != nil {
			_, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "properties: "), ": ")
			return nil, tree.ErrorAt(entry.line, "not a valid property: %s", cause)
		}
		doc := &docs[len(docs)-1]
		for key, value := range parsed.Map() {
			doc.Items = append(doc.Items, tree.Node{Kind: tree.Scalar, Line: entry.line, Key: key, Text: value})
		}
	}
	return docs, nil
}

// A propertyEntry is a line, with those that a backslash joins to it.
type propertyEntry struct {
	line int
	text []byte
}

func propertyEntries(data []byte) (entries []propertyEntry) {
	line, continued := 0, false
	for text := range bytes.Lines(data) {
		line++
		text = bytes.TrimRight(text, "\r\n")
		start := bytes.TrimLeft(text, " \t\f")
		isComment := !continued && (bytes.HasPrefix(start, []byte("#")) || bytes.HasPrefix(start, []byte("!")))
		backslashes := len(text) - len(bytes.TrimRight(text, `\`))
		if continued {
			text = start
		} else {
			entries = append(entries, propertyEntry{line: line})
		}
		continued = !isComment && backslashes%2 == 1
		if continued {
			text = text[:len(text)-1]
		}
		entry := &entries[len(entries)-1]
		entry.text = append(entry.text, text...)
	}
	return entries
}
