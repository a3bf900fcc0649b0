package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// MaxProblems caps a list of problems; one more entry then says so.
const MaxProblems = 100

// Problem is one fault or warning. Field is the dotted path inside the rule,
// without list indexes or map keys. What is not known is left zero.
type Problem struct {
	Line    int    `json:"line,omitempty"`
	Rule    string `json:"rule,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Format and Args make up Message, for those who translate it.
	Format string `json:"-"`
	Args   []any  `json:"-"`
}

// Saying returns the problem with its message set.
func (p Problem) Saying(format string, args ...any) Problem {
	p.Message, p.Format, p.Args = fmt.Sprintf(format, args...), format, args
	return p
}

// A Tally is an argument of a message that moves while the problem stays the same, such as a number of customers.
type Tally int64

// WithoutTallies returns the problems with 0 for each Tally, so that those of two moments can be compared.
func (ps Problems) WithoutTallies() Problems {
	steady := slices.Clone(ps)
	for i, p := range steady {
		for at, arg := range p.Args {
			if _, isTally := arg.(Tally); isTally {
				args := slices.Clone(steady[i].Args)
				args[at] = Tally(0)
				steady[i] = p.Saying(p.Format, args...)
			}
		}
	}
	return steady
}

// Stating is Saying for a message that has no arguments, and so is no format.
func (p Problem) Stating(message string) Problem {
	p.Message, p.Format, p.Args = message, strings.ReplaceAll(message, "%", "%%"), nil
	return p
}

// Because returns the problem with err as its message.
func (p Problem) Because(err error) Problem {
	if fault, ok := errors.AsType[*tree.Error](err); ok {
		p.Line = cmp.Or(fault.Line, p.Line)
		return p.Saying(fault.Format, fault.Args...)
	}
	return p.Saying("%v", err)
}

func problem(format string, args ...any) Problems { return Problems{Problem{}.Saying(format, args...)} }

func (p Problem) String() string {
	var b strings.Builder
	if p.Line > 0 {
		fmt.Fprintf(&b, "line %d: ", p.Line)
	}
	if p.Rule != "" {
		fmt.Fprintf(&b, "rule %s: ", tree.Quote(p.Rule))
	}
	if p.Field != "" {
		b.WriteString(p.Field + ": ")
	}
	return b.String() + p.Message
}

// Problems is the error that parsing and validation return.
type Problems []Problem

// Error gives one problem to a line.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Add appends p unless the list is full.
func (ps *Problems) Add(p Problem) {
	switch {
	case len(*ps) < MaxProblems:
		*ps = append(*ps, p)
	case len(*ps) == MaxProblems:
		*ps = append(*ps, Problem{}.Saying("there are more; only the first %d are shown", MaxProblems))
	}
}

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

func (ps Problems) full() bool { return len(ps) > MaxProblems }
