// Package tiercsv reads a tier table as people and spreadsheets save it, and writes keys so that they survive a spreadsheet.
package tiercsv

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// MaxSize is that of the largest file in bytes, which holds a million and a half hashed keys.
const MaxSize = 128 << 20

// headerWithin is how many rows may come before the header, such as a title.
const headerWithin = 20

const separators = ",;\t|"

// Row gives a key a tier or, if that is "", none.
type Row struct {
	Key  string `json:"key" jsonschema:"required" doc:"A value of the limit's key, or sha256: and its hash."`
	Tier string `json:"tier" jsonschema:"required"`
	Line int    `json:"-"` // 0 unless it is from a file
}

// layout says where in a file the rows are.
type layout struct {
	separator   rune
	key, tier   int // columns
	width, skip int // the cells of a row, and the rows up to the first entry
}

// Read returns the rows of a file. tiers are those that the app knows, by which a file with no header is recognised.
// The error is rules.Problems, which never quote a key: it may be a secret.
func Read(file []byte, tiers []string) ([]Row, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	if err != nil || !utf8.Valid(text) {
		return nil, rules.Problems{rules.Problem{}.Saying("the file is not UTF-8 text: in a spreadsheet, save it as CSV UTF-8")}
	}
	if before, _, hasNUL := bytes.Cut(text, []byte{0}); hasNUL {
		at := rules.Problem{Line: 1 + bytes.Count(before, []byte("\n"))}
		return nil, rules.Problems{at.Saying("there is a NUL character: take it out or, in a spreadsheet, save the file as CSV UTF-8")}
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, rules.Problems{rules.Problem{}.Saying("the file is empty")}
	}
	text = bytes.TrimRight(text, "\x1a") // with which some Windows programs end a file
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	at, found := findLayout(text, tiers)
	if !found {
		const why = "the file needs the columns key and tier, with those names in its first row; the app's tiers are: %s"
		return nil, rules.Problems{rules.Problem{}.Saying(why, strings.Join(tiers, ", "))}
	}
	return at.rows(text)
}

func newReader(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	reader.ReuseRecord = true
	return reader
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func isFilled(cell string) bool { return !isBlank(cell) }

func isOneOf(names ...string) func(string) bool {
	return func(cell string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) })
	}
}

var (
	isKeyHeading  = isOneOf("key", "键")
	isTierHeading = isOneOf("tier", "plan", "档位", "套餐")
)

// findLayout looks for a header, and then for a first row that is a key and a known tier.
func findLayout(text []byte, tiers []string) (layout, bool) {
	var bare layout
	for _, separator := range separators {
		reader, first := newReader(text, separator), true
		for row := range headerWithin {
			cells, _ := reader.Read() // a row that is not CSV with this separator is no header
			at, isHeader := headerIn(cells)
			if isHeader {
				at.separator, at.skip = separator, row+1
				return at, true
			}
			if first && len(cells) >= 2 && isOneOf(tiers...)(cells[1]) {
				bare = layout{separator: separator, key: 0, tier: 1, width: 2}
			}
			first = first && !slices.ContainsFunc(cells, isFilled)
		}
	}
	return bare, bare.separator != 0
}

// headerIn takes the one other column beside the tier for the key, whatever it is called.
func headerIn(cells []string) (at layout, isHeader bool) {
	at = layout{key: slices.IndexFunc(cells, isKeyHeading), tier: slices.IndexFunc(cells, isTierHeading), width: len(cells)}
	if exact := slices.IndexFunc(cells, isOneOf("tier")); exact >= 0 {
		at.tier = exact
	}
	var others []int
	for i, cell := range cells {
		if i != at.tier && isFilled(cell) {
			others = append(others, i)
		}
	}
	if at.key < 0 && len(others) == 1 {
		at.key = others[0]
	}
	return at, at.key >= 0 && at.tier >= 0
}

// roundedNumber is what a spreadsheet leaves of a long number.
var roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?E\+\d+$`)

func (at layout) rows(text []byte) ([]Row, error) {
	reader := newReader(text, at.separator)
	var header []string
	for range at.skip {
		cells, _ := reader.Read() // findLayout has read these
		header = slices.Clone(cells)
	}
	var rows []Row
	var problems rules.Problems
	for len(problems) <= rules.MaxProblems {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			problems.Add(rules.Problem{Line: broken.StartLine}.Saying("a quotation mark is out of place, or is never closed"))
			break
		}
		if !slices.ContainsFunc(cells, isFilled) || slices.Equal(cells, header) {
			continue
		}
		row, problem := at.row(cells)
		row.Line, _ = reader.FieldPos(0)
		if problem.Message != "" {
			problem.Line = row.Line
			problems.Add(problem)
		}
		rows = append(rows, row)
	}
	return rows, problems.Err()
}

func (at layout) row(cells []string) (row Row, problem rules.Problem) {
	if len(cells) <= max(at.key, at.tier) {
		return row, problem.Saying("the row lacks a key or a tier; to take a tier away, leave its cell empty")
	}
	if len(cells) > at.width && slices.ContainsFunc(cells[at.width:], isFilled) {
		return row, problem.Saying("the row has more cells than the header; put a key that has the separator in quotation marks")
	}
	key := strings.TrimSpace(cells[at.key])
	if strings.Contains(key, "E+") && roundedNumber.MatchString(key) {
		return row, problem.Saying("a spreadsheet has rounded this key as a number; format the column as text, and fill it again")
	}
	return Row{Key: unguard(key), Tier: unguard(strings.TrimSpace(cells[at.tier]))}, problem
}

var (
	formula = regexp.MustCompile(`^[\s\pZ"]*[=+\-@＝＋－＠]`)
	// A spreadsheet keeps a whole number of up to 11 digits, and rewrites other numbers, dates and times.
	numberOrDate = regexp.MustCompile(`^[\d.][\deE.,:/ %+-]*$`)
	keptNumber   = regexp.MustCompile(`^(0|[1-9]\d{0,10})$`)
)

// needsGuard looks past apostrophes, so that those of the text itself can be told from a guard.
func needsGuard(text string) bool {
	text = strings.TrimLeft(text, "'")
	if formula.MatchString(text) {
		return true
	}
	if !numberOrDate.MatchString(text) || keptNumber.MatchString(text) {
		return false
	}
	_, err := netip.ParseAddr(text)
	return err != nil
}

// Guard puts an apostrophe before text that a spreadsheet would run or rewrite. Read takes it off again.
func Guard(text string) string {
	if needsGuard(text) {
		return "'" + text
	}
	return text
}

func unguard(cell string) string {
	if strings.HasPrefix(cell, "'") && needsGuard(cell) {
		return cell[1:]
	}
	return cell
}
