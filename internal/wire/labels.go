package wire

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxLabels keeps an instance's status, which is stored at each change, small.
const maxLabels = 32

// labelText takes every label of Kubernetes, whose names may have a domain before them.
var labelText = regexp.MustCompile(`^[\pL\pN][\pL\pN._/:-]*$`)

// maxLabelText is Kubernetes's longest name, in characters. As a count in labelText, it would slow each program's start.
const maxLabelText = 317

func isLabelText(text string) bool {
	return utf8.RuneCountInString(text) <= maxLabelText && labelText.MatchString(text)
}

// Labels are what an operator says of an instance, such as its zone.
type Labels map[string]string

// SplitLabels reads NAME=VALUE pairs that commas part. What is wrong with them is left for Check to find.
func SplitLabels(text string) Labels {
	var labels Labels
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if earlier, twice := labels[name]; twice && earlier != value {
			value = earlier + "," + value
		}
		if labels == nil {
			labels = Labels{}
		}
		labels[name] = value
	}
	return labels
}

// Check says what is wrong with the labels, if anything is.
func (l Labels) Check() error {
	if len(l) > maxLabels {
		return fmt.Errorf("there are %d labels, and the most is %d", len(l), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if !isLabelText(name) || !isLabelText(l[name]) {
			return fmt.Errorf("%q is not a label: write NAME=VALUE with one value, in letters, digits and . _ / : -", name+"="+l[name])
		}
	}
	return nil
}

// Pairs gives each label as NAME=VALUE, by name.
func (l Labels) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, name+"="+l[name])
	}
	return pairs
}

// String writes what SplitLabels reads.
func (l Labels) String() string { return strings.Join(l.Pairs(), ",") }

// Include reports whether l has each of wanted.
func (l Labels) Include(wanted Labels) bool {
	for name, value := range wanted {
		if l[name] != value {
			return false
		}
	}
	return true
}
