package wire

// UsageParts is how many parts InParts makes. The first has all that is no CountByName, so that hashers stay ahead of their counts.
const UsageParts = 1 + 64

// Part says which part of a batch has the count's spendings.
func (id CountID) Part() int {
	if id[0] != CountByName {
		return 0
	}
	return 1 + int(id[1])%(UsageParts-1)
}

// InParts returns a well-formed batch with its spendings ordered by Part, and otherwise as they were. So a reader of one count
// can skip the other parts: part i lies between the offsets i and i+1, in Spent and in Labels.
func (b *UsageBatch) InParts() (ordered UsageBatch, spentOffsets, labelOffsets []int) {
	spentOffsets = make([]int, UsageParts+1)
	labelOffsets = make([]int, UsageParts+1)
	b.eachPacked(func(part int, spent, label []byte) {
		spentOffsets[part+1] += len(spent)
		labelOffsets[part+1] += len(label)
	})
	var spentAt, labelAt [UsageParts]int
	for part := range UsageParts {
		spentAt[part] = spentOffsets[part]
		labelAt[part] = labelOffsets[part]
		spentOffsets[part+1] += spentOffsets[part]
		labelOffsets[part+1] += labelOffsets[part]
	}
	ordered = *b
	ordered.Spent = make([]byte, spentOffsets[UsageParts])
	ordered.Labels = make([]byte, labelOffsets[UsageParts])
	b.eachPacked(func(part int, spent, label []byte) {
		spentAt[part] += copy(ordered.Spent[spentAt[part]:], spent)
		labelAt[part] += copy(ordered.Labels[labelAt[part]:], label)
	})
	return ordered, spentOffsets, labelOffsets
}

// eachPacked visits the bytes of each spending and of its label. One with no label gets an empty one, so that it can be moved.
func (b *UsageBatch) eachPacked(visit func(part int, spent, label []byte)) {
	noLabel := []byte{0, 0}
	for r := (usageReader{spent: b.Spent, labels: b.Labels}); len(r.spent) > 0; {
		before := r
		s, _ := r.next()
		if r.broken {
			return
		}
		label := before.labels[:len(before.labels)-len(r.labels)]
		if len(label) == 0 {
			label = noLabel
		}
		visit(s.Count.Part(), before.spent[:len(before.spent)-len(r.spent)], label)
	}
}
