package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/sluice-gateway/sluice/internal/replay"
	"github.com/sluice-gateway/sluice/internal/request"
)

type replayCommand struct {
	OutputFlag
	Rules          string   `required:"" placeholder:"FILE" help:"The rule file to try."`
	TrustedProxies []string `placeholder:"CIDRS" help:"Proxies whose X-Forwarded-For, logged after the user agent, names the client."`
	Logs           []string `arg:"" name:"access-log" help:"Combined logs, nginx's JSON or a gateway's own; plain or gzipped. Several are merged by time; - is standard input."`
}

func (c *replayCommand) Run(ctx context.Context) error {
	set, err := parseRuleFile(ctx, c.Rules)
	if err != nil {
		return err
	}
	proxies, err := request.ParseProxies(c.TrustedProxies)
	if err != nil {
		return err
	}
	bar := progressBar{out: io.Discard}
	if isatty.IsTerminal(os.Stderr.Fd()) {
		bar.out = os.Stderr
	}
	var logs []replay.Log
	for _, path := range c.Logs {
		file, err := openInput(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			bar.size += info.Size()
		}
		logs = append(logs, replay.Log{Name: path, Reader: io.TeeReader(file, &bar)})
	}
	result, err := interruptibly(ctx, func() (replay.Result, error) { return replay.Run(set, proxies, logs...) })
	fmt.Fprint(bar.out, clearLine)
	printFindings("skipped ", result.SkippedLines)
	if result.Skipped > 0 {
		fmt.Fprintln(os.Stderr, counted(int(result.Skipped), "line"), "skipped in all")
	}
	printFindings("note: ", result.Notes)
	return show(c.OutputFlag, result, replay.Result.Text, err)
}

const clearLine = "\r\x1b[K"

// A progressBar shows how much of size has been written to it.
type progressBar struct {
	out        io.Writer
	size, done int64
	drawn      time.Time
}

func (b *progressBar) Write(data []byte) (int, error) {
	const width = 40
	if b.done += int64(len(data)); time.Since(b.drawn) < 100*time.Millisecond {
		return len(data), nil
	}
	text := fmt.Sprintf("%d MB", b.done/1e6)
	if b.done <= b.size { // a pipe has no size
		filled := int(width * b.done / max(b.size, 1))
		text = fmt.Sprintf("[%-*s] %3d%%  %s", width, strings.Repeat("#", filled), 100*b.done/max(b.size, 1), text)
	}
	fmt.Fprint(b.out, clearLine, text)
	b.drawn = time.Now()
	return len(data), nil
}
