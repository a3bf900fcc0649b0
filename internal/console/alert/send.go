package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
)

const (
	sendTimeout = 10 * time.Second
	// A claim outlasts the longest turn, which can end in two posts that time out; it lapses only if its console has died.
	turnLength    = 5 * time.Second
	claimLength   = 40 * time.Second
	longestRest   = 5 * time.Minute
	giveUpAfter   = 24 * time.Hour
	messagesATurn = 100
	maxAnswer     = 16 << 10
)

// blame says what a failure is down to.
type blame int

const (
	unclear blame = iota // the message or the channel
	onChannel
	onContent
)

// A failure is why a message was not taken, in words that hold no secret.
type failure struct {
	why        string
	blame      blame
	retryAfter time.Duration
}

// sendDue gives each channel that is due a turn of its own, so a slow one holds up no other.
func (s *Service) sendDue(ctx context.Context) error {
	dropped, err := s.store.DropMessages(ctx, giveUpAfter)
	if err != nil {
		return err
	}
	if dropped > 0 {
		slog.Warn("gave up on alert messages that could not be sent", "messages", dropped, "after", giveUpAfter)
	}
	due, err := s.store.ClaimEndpoints(ctx, claimLength)
	for _, channel := range due {
		s.sending.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimLength)
			defer cancel()
			if err := s.takeTurn(ctx, channel); err != nil {
				slog.Warn("cannot work off a channel's messages; will keep trying", "channel", channel.Name, "error", err)
			}
		})
	}
	return err
}

// post sends as many messages as go in one request, and says how many that is.
func (s *Service) post(ctx context.Context, channel store.Endpoint, messages []store.Message) (n int, failed *failure) {
	request, n, err := s.request(ctx, channel, messages)
	if err != nil {
		failed = &failure{why: "the URL cannot be used", blame: onChannel}
	} else {
		failed = s.exchange(request, channel)
	}
	outcome := "sent"
	if failed != nil {
		outcome = "failed"
	}
	s.Attempts.WithLabelValues(string(channel.Kind), outcome).Inc()
	return n, failed
}

func (s *Service) request(ctx context.Context, channel store.Endpoint, messages []store.Message) (r *http.Request, n int, err error) {
	if r, err = http.NewRequestWithContext(ctx, http.MethodPost, channel.URL, nil); err != nil {
		return nil, 0, err
	}
	var body []byte
	switch chat := services[channel.Kind].chat; {
	case chat != nil:
		var text string
		text, n = s.chatText(messages, channel.Language)
		body, err = json.Marshal(chat(r, text, channel.Secret, time.Now()))
	case channel.Kind == record.Alertmanager:
		n = 1
		body, err = json.Marshal(alertmanagerMessage(r, s.worded(messages[0].Event, channel.Language), channel.Secret, time.Now()))
	default:
		n = 1
		if body, err = json.Marshal(s.worded(messages[0].Event, channel.Language)); channel.Secret != "" {
			signWebhook(r, body, channel.Secret, time.Now())
		}
	}
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.Header.Set("Content-Type", "application/json; charset=utf-8")
	r.Header.Set("User-Agent", "Sluice")
	return r, n, err
}

func (s *Service) chatText(messages []store.Message, language string) (text string, n int) {
	for _, m := range messages {
		longer := strings.TrimSpace(text + "\n\n" + s.chatWords(m, language))
		// One that has failed goes alone, so that it can sink no other.
		if n > 0 && (len(longer) > maxChatText || m.Failures+messages[0].Failures > 0) {
			break
		}
		text, n = longer, n+1
	}
	return clip(text, maxChatText), n
}

func (s *Service) exchange(request *http.Request, channel store.Endpoint) *failure {
	answer, err := s.http.Do(request)
	if err != nil {
		failed := &failure{why: networkCause(err)}
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			failed.blame = onChannel
		}
		return failed
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxAnswer)) // a verdict that is cut short counts as none
	why := services[channel.Kind].refusal(answer.StatusCode, body)
	if why == "" {
		return nil
	}
	seconds, _ := strconv.ParseInt(answer.Header.Get("Retry-After"), 10, 32)
	failed := &failure{why: redacted(why, request.URL, channel.Secret), retryAfter: time.Duration(seconds) * time.Second, blame: onChannel}
	if seconds <= 0 {
		failed.blame = services[channel.Kind].blameFor(answer.StatusCode, body)
	}
	return failed
}

// networkCause stands in for an error's own text, which holds the URL or its host.
func networkCause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name cannot be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the host's certificate is not trusted"
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return "no answer in time"
	}
	return "the connection failed"
}
