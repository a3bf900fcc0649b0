// Command sluice is the console, the gateway and their command-line client.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

type cli struct {
	LogLevel slog.Level `default:"info" help:"Least level to log: debug, info, warn or error."`

	ConsoleCommands  `group:"Servers"`
	InstanceCommands `group:"Servers"`
	FileCommands     `group:"Rule files"`
	InsightCommands  `group:"Investigating"`
	TuningCommands   `group:"Investigating"`
	AlertCommands    `group:"Clients of a console"`
	ClientCommands   `group:"Clients of a console"`
	AboutCommands    `group:"This program"`
}

// heapShare of a cap on memory leaves room for sockets' buffers and the program itself.
const heapShare = 0.8

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "sluice:", err)
		if errors.Is(err, errWaits) {
			os.Exit(exitWaits)
		}
		os.Exit(1)
	}
}

func run() error {
	ctx := untilSignal()

	var c cli
	parser := kong.Must(&c,
		kong.Name("sluice"),
		kong.Description("A rate-limit control plane and gateway."),
		kong.DefaultEnvars("SLUICE"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	kongplete.Complete(parser) // answers and exits, if it is a shell that asks
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.LogLevel})))
	// Go would let garbage grow past a container's cap. Outside one there is none to find.
	_, _ = memlimit.Set(memlimit.WithRatio(heapShare))
	return command.Run()
}
