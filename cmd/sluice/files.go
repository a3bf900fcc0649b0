package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
	"github.com/sluice-gateway/sluice/internal/rules/schema"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// FileCommands work on rule files, offline.
type FileCommands struct {
	Check  checkCommand  `cmd:"" help:"Validate and lint a rule file; with --app, against a console too."`
	Import importCommand `cmd:"" help:"Convert Sentinel rules, Spring Cloud Gateway routes or Envoy rate limits to a rule file."`
	Export exportCommand `cmd:"" help:"Print a rule file as Sentinel JSON."`
	Schema schemaCommand `cmd:"" help:"Print the JSON Schema of the rule file, with which editors complete it."`
	Replay replayCommand `cmd:"" help:"Run access logs through a rule file, and count what it would refuse."`
}

type importCommand struct {
	Type    string `placeholder:"TYPE" help:"flow, degrade, system, authority, param-flow, gw-flow, gw-api-group, routes or envoy. A Nacos archive or a file named like its data ID needs none."`
	Desc    string `placeholder:"TEXT" help:"Why the rules exist; serves each that has no desc."`
	Output  string `default:"yaml" enum:"yaml,json" help:"Print yaml or json."`
	Literal bool   `help:"Take what Sentinel runs today, not what was evidently meant."`
	Key     string `placeholder:"KEY" help:"What a hot parameter or a KeyResolver bean stands for, such as header:X-User-Id."`
	App     string `placeholder:"NAME" help:"The app to take from a Nacos archive that has several."`
	Into    string `placeholder:"FILE" help:"Print this rule file with the imported rules laid over it. The file itself is not changed."`
	File    string `arg:"" help:"The file to convert; - is standard input."`
	SpringFlags
}

// SpringFlags say how to read a Spring Cloud Gateway's file.
type SpringFlags struct {
	Profile    []string `group:"Spring routes" placeholder:"NAME" help:"The active profiles, in place of those that the file names."`
	LBScheme   []string `group:"Spring routes" name:"lb-scheme" placeholder:"SCHEME" help:"Schemes of your own, such as grayLb, to read as lb."`
	DropFilter []string `group:"Spring routes" placeholder:"NAME" help:"Filters, or SpringSecurity or SaToken, that routes may be served without."`
}

func (f SpringFlags) options() convert.Spring {
	return convert.Spring{Profiles: f.Profile, LBSchemes: f.LBScheme, DropFilters: f.DropFilter}
}

func (c *importCommand) Run(ctx context.Context) error {
	opts := convert.Options{Desc: c.Desc, Literal: c.Literal, Key: rules.Key(c.Key), App: c.App, Spring: c.options()}
	if c.Into != "" {
		var err error
		if opts.Existing, err = parseRuleFile(ctx, c.Into); err != nil {
			return err
		}
	}
	data, err := readInput(ctx, c.File)
	if err != nil {
		return err
	}
	result, err := foreign.Import(foreign.File{Type: c.Type, Name: c.File, Data: data}, opts)
	if err != nil {
		return inFile(c.File, err)
	}
	printFindings("", result.Findings)
	set := opts.Existing.Overlay(result.Set)
	if err := set.Validate(); err != nil {
		return inFile(c.Into, err)
	}
	return printRuleFile(set, c.Output)
}

type exportCommand struct {
	Type      string `required:"" placeholder:"TYPE" help:"flow, degrade, system, authority, param-flow, gw-flow or gw-api-group."`
	Instances *int   `placeholder:"N" help:"For clients of sluice token-server: how many instances, Java and Go, share each cluster limit."`
	File      string `arg:"" help:"A rule file in YAML or JSON; - is standard input."`
}

func (c *exportCommand) Run(ctx context.Context) error {
	var target sentinel.Target
	if c.Instances != nil {
		if *c.Instances < 1 {
			return errors.New("--instances must be at least 1")
		}
		target = sentinel.Target{Instances: *c.Instances, TokenServer: true}
	}
	set, err := parseRuleFile(ctx, c.File)
	if err != nil {
		return err
	}
	typ := sentinel.Type(strings.ToLower(c.Type))
	exported, err := target.ExportType(typ, set)
	if err != nil {
		return inFile(c.File, err)
	}
	printFindings("left out: ", exported.LeftOut)
	printFindings("note: ", exported.Notes)
	_, err = os.Stdout.Write(exported.JSON[typ])
	return err
}

type schemaCommand struct{}

func (*schemaCommand) Run() error {
	_, err := os.Stdout.Write(schema.File())
	return err
}

// interruptibly gives up when ctx ends, as nothing interrupts a read from a terminal or a pipe.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
}

// readInput stops one byte past the size limit, for the parser to refuse.
func readInput(ctx context.Context, path string) ([]byte, error) {
	return readInputUpTo(ctx, path, rules.MaxFileSize)
}

// readInputUpTo reads one byte past maxSize, so that whoever gets the file can tell that it is too large.
func readInputUpTo(ctx context.Context, path string, maxSize int64) ([]byte, error) {
	return interruptibly(ctx, func() ([]byte, error) {
		file, err := openInput(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(io.LimitReader(file, maxSize+1))
	})
}

func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

func parseRuleFile(ctx context.Context, path string) (*rules.Set, error) {
	data, err := readInput(ctx, path)
	if err != nil {
		return nil, err
	}
	set, err := rules.Parse(data)
	if err != nil {
		return nil, inFile(path, err)
	}
	return set, nil
}

func printRuleFile(set *rules.Set, format string) error {
	encode := rules.EncodeYAML
	if format == "json" {
		encode = rules.EncodeJSON
	}
	_, err := os.Stdout.Write(encode(set))
	return err
}

func inFile(path string, err error) error {
	if problems, _ := errors.AsType[rules.Problems](err); len(problems) > 1 {
		return fmt.Errorf("%s:\n%w", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

func printFindings[F fmt.Stringer](prefix string, findings []F) {
	var text strings.Builder
	for _, f := range findings {
		text.WriteString(prefix + f.String() + "\n")
	}
	fmt.Fprint(os.Stderr, text.String())
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
