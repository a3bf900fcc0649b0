// Package guardgrpc guards gRPC servers and clients. A server's resource is the
// full method, such as "/shop.Stock/Reserve", and a client's is that after
// "grpc:", so that a service can limit what it serves apart from what it asks.
package guardgrpc

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluice-gateway/sluice/guard"
)

const clientPrefix = "grpc:"

// UnaryServer guards the unary calls that a server takes.
func UnaryServer(g *guard.Guard) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (answer any, err error) {
		err = run(ctx, g, served(ctx, info.FullMethod), func(ctx context.Context, _ *guard.Pass) (err error) {
			answer, err = handler(ctx, request)
			return err
		})
		return answer, err
	}
}

// StreamServer guards the opening of streams. A stream holds its place under
// concurrency limits until it ends; breakers judge it by its first answer.
func StreamServer(g *guard.Guard) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return run(stream.Context(), g, served(stream.Context(), info.FullMethod), func(ctx context.Context, pass *guard.Pass) error {
			guarded := &serverStream{stream, ctx, firstAnswer{pass: pass}}
			defer guarded.seal()
			return handler(server, guarded)
		})
	}
}

// UnaryClient guards the unary calls that a client makes, and names their origin.
func UnaryClient(g *guard.Guard) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, answer any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		return run(ctx, g, guard.Entry{Resource: clientPrefix + method}, func(ctx context.Context, pass *guard.Pass) error {
			if !pass.AwaitsAnswer() {
				return invoke(withOrigin(ctx, g), method, request, answer, conn, options...)
			}
			var header, trailer metadata.MD
			reading := slices.Concat(options, []grpc.CallOption{grpc.Header(&header), grpc.Trailer(&trailer)})
			err := invoke(withOrigin(ctx, g), method, request, answer, conn, reading...)
			charge(ctx, pass, err, header, trailer)
			return err
		})
	}
}

// StreamClient is to a client's streams what StreamServer is to a server's.
func StreamClient(g *guard.Guard) grpc.StreamClientInterceptor {
	return func(
		ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		ctx, pass, err := g.Enter(ctx, guard.Entry{Resource: clientPrefix + method})
		if err != nil {
			return nil, asStatus(err)
		}
		guarded := &clientStream{firstAnswer: firstAnswer{pass: pass}}
		var once sync.Once
		finish := func(err error) {
			once.Do(func() {
				guarded.seal()
				charge(ctx, pass, err)
				pass.Done(outcomeOf(err))
			})
		}
		guarded.ClientStream, err = open(withOrigin(ctx, g), desc, conn, method, slices.Concat(options, []grpc.CallOption{grpc.OnFinish(finish)})...)
		if err != nil {
			finish(err)
			return nil, err
		}
		return guarded, nil
	}
}

func run(ctx context.Context, g *guard.Guard, entry guard.Entry, call func(context.Context, *guard.Pass) error) error {
	ctx, pass, err := g.Enter(ctx, entry)
	if err != nil {
		return asStatus(err)
	}
	outcome := guard.Failure // if call panics
	defer func() { pass.Done(outcome) }()
	err = call(ctx, pass)
	if _, refused := errors.AsType[*guard.Refusal](err); refused {
		err = asStatus(err)
	}
	outcome = outcomeOf(err)
	charge(ctx, pass, err)
	return err
}

func served(ctx context.Context, method string) guard.Entry {
	entry := guard.Entry{Resource: method, Inbound: true, Header: http.Header{}}
	incoming, _ := metadata.FromIncomingContext(ctx)
	for name, values := range incoming {
		entry.Header[http.CanonicalHeaderKey(name)] = values
	}
	if from, known := peer.FromContext(ctx); known {
		if tcp, isTCP := from.Addr.(*net.TCPAddr); isTCP {
			entry.Peer = tcp.AddrPort()
		}
	}
	return entry
}

// withOrigin replaces any origin, which a service may have copied from its own caller.
func withOrigin(ctx context.Context, g *guard.Guard) context.Context {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	outgoing = outgoing.Copy()
	header, app := g.Origin()
	outgoing.Set(header, app)
	return metadata.NewOutgoingContext(ctx, outgoing)
}

func outcomeOf(err error) guard.Outcome {
	switch status.Code(err) {
	case codes.Unknown: // not a status
		return guard.OutcomeOf(err)
	case codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss:
		return guard.Failure
	case codes.Canceled, codes.ResourceExhausted:
		return guard.Ignored
	default:
		return guard.Success
	}
}

// refusalError is a *guard.Refusal to errors.As and a status to gRPC.
type refusalError struct{ *guard.Refusal }

func (e refusalError) Unwrap() error { return e.Refusal }

func (e refusalError) GRPCStatus() *status.Status {
	code := codes.ResourceExhausted
	if e.Kind == "access" {
		code = codes.PermissionDenied
	}
	if e.Status == http.StatusUnauthorized {
		code = codes.Unauthenticated
	}
	if e.Rule == "" && e.Status == http.StatusServiceUnavailable { // it has no rules yet, but another instance may
		code = codes.Unavailable
	}
	plain := status.New(code, e.Error())
	if e.RetryAfter > 0 {
		if detailed, err := plain.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)}); err == nil {
			return detailed
		}
	}
	return plain
}

// asStatus converts an error of Enter's.
func asStatus(err error) error {
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
		return refusalError{refusal}
	}
	return status.FromContextError(err).Err()
}

// firstAnswer lets a stream's goroutines settle its pass once, and not after seal.
type firstAnswer struct {
	pass *guard.Pass
	once sync.Once
}

func (f *firstAnswer) answered() { f.once.Do(func() { f.pass.Answered(guard.Success) }) }
func (f *firstAnswer) seal()     { f.once.Do(func() {}) }

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
	firstAnswer
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(message any) error {
	s.answered()
	return s.ServerStream.SendMsg(message)
}

type clientStream struct {
	grpc.ClientStream
	firstAnswer
}

func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil {
		s.answered()
	}
	return err
}
