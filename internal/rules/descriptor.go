package rules

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// This file has the fields by which a limit picks among the descriptors that Envoy sends. Its resource is Envoy's domain.

// MaxDescriptorEntries bounds a limit's descriptor.
const MaxDescriptorEntries = 16

// Unlimited is the threshold of a limit that only keeps less specific ones off its descriptors.
const Unlimited = MaxThreshold

// IsUnlimited reports whether a threshold is more than Envoy's protocol can state.
func IsUnlimited(threshold float64) bool { return threshold > math.MaxUint32 }

// SplitEntry reads one entry of a limit's descriptor. An empty value stands for any; in another, * stands for any text.
func SplitEntry(entry string) (key, value string) {
	key, value, _ = strings.Cut(entry, "=")
	return key, value
}

// EntryKey is the key that reads the nth entry with that name, counting from 1.
func EntryKey(name string, nth int) Key {
	if nth > 1 {
		name += "#" + strconv.Itoa(nth)
	}
	return Key(string(FromDescriptor) + ":" + name)
}

// SplitEntryName undoes EntryKey, for what follows the colon.
func SplitEntryName(written string) (name string, nth int) {
	mark := strings.LastIndexByte(written, '#')
	if mark < 0 {
		return written, 1
	}
	nth, err := strconv.Atoi(written[mark+1:])
	if err != nil || nth < 2 {
		return written, 1
	}
	return written[:mark], nth
}

// HasEntry reports whether keys, those of a descriptor, have the entry that a key's name stands for.
func HasEntry(keys []string, written string) bool {
	name, nth := SplitEntryName(written)
	for _, key := range keys {
		if key == name {
			nth--
		}
	}
	return nth <= 0
}

// IsForEnvoy reports whether the limit applies to descriptors, each by itself, and to no other call.
func (l *Limit) IsForEnvoy() bool {
	named := !l.Regex && l.Resource != AllTraffic
	return len(l.Descriptor) > 0 || named && slices.ContainsFunc(l.Key, FromDescriptor.Reads)
}

var onlyEnvoy = Refused("Sentinel gets no descriptors from Envoy")

var descriptorSection = FormSection{Title: "Envoy's descriptors", Fields: []Field{
	{
		Path: "descriptor", Export: onlyEnvoy, Preview: CountedOtherwise,
		Control: Lines, Label: "Only descriptors with just these entries", Example: "plan=free",
		Help: "One to a line, in order: a key, or key=value with * for any text. The most specific descriptor wins.",
	},
	{
		Path: "replaces", Export: onlyEnvoy, Preview: CountedOtherwise,
		Control: Lines, Label: "Limits that it replaces", Help: "They are skipped in a call to which this one applies.",
	},
}}

func (c checker) limitDescriptor(l *Limit) {
	c.must(len(l.Replaces) == 0 || l.IsForEnvoy(), "replaces", "applies only to a limit on Envoy's descriptors")
	for _, name := range l.Replaces {
		c.line("replaces", name, MaxNameLength)
		c.must(name != "" && name != l.Name, "replaces", "must name other limits")
	}
	if len(l.Descriptor) == 0 {
		return
	}
	if len(l.Descriptor) > MaxDescriptorEntries {
		c.fail("descriptor", "has more than the limit of %d entries", MaxDescriptorEntries)
		return
	}
	c.must(!l.Regex && l.Resource != AllTraffic, "descriptor", "needs Envoy's domain as the resource, and no pattern")
	c.must(l.Related == "" && l.Chain == "", "descriptor", "cannot be combined with related or chain")
	var keys []string
	for _, entry := range l.Descriptor {
		key, _ := SplitEntry(entry)
		keys = append(keys, key)
		if c.line("descriptor", entry, MaxTextLength) && (key == "" || strings.Contains(key, "*")) {
			c.bad("descriptor", entry, "%s is not an entry such as user, plan=free or path=/api/*")
		}
	}
	for _, key := range l.Key {
		if source, name := key.Split(); source == FromDescriptor && !HasEntry(keys, name) {
			c.bad("key", string(key), "%s is not an entry of the limit's descriptor")
		}
	}
}
