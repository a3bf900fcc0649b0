package gateway

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
)

const (
	// logDelay gathers lines into one write, and is too short for one who follows the log to notice.
	logDelay = 100 * time.Millisecond
	// maxLogBacklog bounds the memory that a stalled disk can cost, in bytes.
	maxLogBacklog = 16 << 20
)

// accessLog writes aside, in batches: a slow disk loses lines, and says so, but holds up no request.
type accessLog struct {
	encoder slog.Handler
	out     io.Writer
	log     *slog.Logger

	mu      sync.Mutex // guards pending and dropped
	pending []byte
	dropped int

	writing sync.Mutex // guards out and spare; taken before mu
	spare   []byte
}

func newAccessLog(out io.Writer, log *slog.Logger) *accessLog {
	if out == nil {
		return nil
	}
	l := &accessLog{out: out, log: log}
	l.encoder = slog.NewJSONHandler(l, nil)
	return l
}

// record leaves out the query, which often holds secrets.
func (l *accessLog) record(x *exchange) {
	if l == nil {
		return
	}
	line := slog.NewRecord(time.Unix(0, x.began), slog.LevelInfo, "request", 0)
	line.AddAttrs(slog.String("id", x.id), slog.String("client", x.facts.Client().String()),
		slog.String("method", x.req.method), slog.String("host", x.req.host), slog.String("path", x.path),
		slog.String("protocol", x.req.proto), slog.Int("status", x.res.status),
		slog.Float64("ms", milliseconds(time.Duration(engine.Now()-x.began))))
	if x.route != nil {
		line.AddAttrs(slog.String("route", x.route.Name))
	}
	if x.endpoint != nil {
		line.AddAttrs(slog.String("upstream", x.endpoint.address))
	}
	if x.refusedBy != "" {
		line.AddAttrs(slog.String("rule", x.refusedBy))
	}
	if x.cause != nil {
		line.AddAttrs(slog.String("error", x.cause.Error()))
	}
	_ = l.encoder.Handle(context.Background(), line) // Write never fails
}

// milliseconds keeps three decimals.
func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Write queues one line.
func (l *accessLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		time.AfterFunc(logDelay, l.flush)
	}
	if len(l.pending) < maxLogBacklog {
		l.pending = append(l.pending, line...)
	} else {
		l.dropped++
	}
	return len(line), nil
}

func (l *accessLog) flush() {
	if l == nil {
		return
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	batch, dropped := l.pending, l.dropped
	l.pending = l.spare[:0]
	l.spare = batch
	l.dropped = 0
	l.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	_, err := l.out.Write(batch)
	if err != nil || dropped > 0 {
		l.log.Warn("the access log lost lines", "dropped", dropped, "error", err)
	}
}
