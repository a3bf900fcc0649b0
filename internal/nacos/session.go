package nacos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	api "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
)

const connectTimeout = 3 * time.Second

// Nacos's error codes.
const (
	codeNotFound     = 300
	codeUnregistered = constant.UN_REGISTER
	codeForbidden    = 403
)

// refusal is an answer in which the server says no.
type refusal struct {
	code    int
	message string
	login   error // why there is no token that the server would take
}

func (r *refusal) Error() string {
	if r.login != nil {
		return "access denied: cannot " + r.login.Error()
	}
	if r.code == codeForbidden {
		return fmt.Sprintf("access denied (%s): check --nacos-username and --nacos-password, and that user's rights in the namespace", r.message)
	}
	return fmt.Sprintf("refused with code %d: %s", r.code, r.message)
}

func refusedWith(err error, code int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code == code
}

// session is one gRPC connection. The server ties listeners and instances to it, and forgets them when it ends.
type session struct {
	server server
	conn   *grpc.ClientConn
	began  time.Time
	ctx    context.Context // ends with the session
	cancel context.CancelFunc
}

// open starts a session with one server.
func (k *sessionKeeper) open(ctx context.Context, to server) (*session, error) {
	transport, secured := insecure.NewCredentials(), "without"
	if to.grpcTLS {
		transport, secured = credentials.NewTLS(nil), "with"
	}
	// "passthrough" leaves names to the system's resolver, as for the HTTP port.
	conn, err := grpc.NewClient("passthrough:///"+to.grpc, grpc.WithTransportCredentials(transport),
		grpc.WithIdleTimeout(0), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(2*maxMessage)))
	if err != nil {
		return nil, err
	}
	s := &session{server: to, conn: conn, began: time.Now()}
	s.ctx, s.cancel = context.WithCancel(k.ctx)
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := s.handshake(ctx, k); err != nil {
		s.end()
		return nil, fmt.Errorf("cannot connect to %s (the gRPC port, 1000 above the HTTP one) %s TLS: %w", to.grpc, secured, err)
	}
	return s, nil
}

func (s *session) handshake(ctx context.Context, k *sessionKeeper) error {
	if err := s.send(ctx, rpc_request.NewServerCheckRequest(), nil); err != nil {
		return err
	}
	stream, err := api.NewBiRequestStreamClient(s.conn).RequestBiStream(s.ctx)
	if err != nil {
		return err
	}
	setup := rpc_request.NewConnectionSetupRequest()
	setup.ClientVersion, setup.Tenant = constant.CLIENT_VERSION, k.namespace
	setup.Labels = map[string]string{
		constant.LABEL_SOURCE:   constant.LABEL_SOURCE_SDK,
		constant.LABEL_MODULE:   k.module,
		constant.APPNAME_HEADER: "sluice",
	}
	if err := stream.Send(payload(setup.GetRequestType(), setup.GetBody(setup), nil)); err != nil {
		return err
	}
	go s.receive(stream, k.wake)
	// The set-up gets no answer, so ask until the server knows this connection.
	for {
		if err := s.send(ctx, rpc_request.NewHealthCheckRequest(), nil); !refusedWith(err, codeUnregistered) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *session) end() {
	s.cancel()
	s.conn.Close()
}

// send makes one request, and reads the answer into response unless that is nil.
func (s *session) send(ctx context.Context, request rpc_request.IRequest, response any) error {
	answer, err := api.NewRequestClient(s.conn).Request(ctx, payload(request.GetRequestType(), request.GetBody(request), request.GetHeaders()))
	if err != nil {
		if s.ctx.Err() != nil {
			return errors.New("the connection was lost")
		}
		if status.Code(err) == codes.DeadlineExceeded {
			return errors.New("no answer in time")
		}
		return errors.New(status.Convert(err).Message())
	}
	body := answer.GetBody().GetValue()
	var result rpc_response.Response
	if err := json.Unmarshal(body, &result); err != nil {
		return fmt.Errorf("unreadable answer: %w", err)
	}
	if result.ResultCode != constant.RESPONSE_CODE_SUCCESS {
		return &refusal{code: result.ErrorCode, message: result.Message}
	}
	if response == nil {
		return nil
	}
	return json.Unmarshal(body, response)
}

// receive acknowledges the server's pushes until the stream ends or the server asks us to move.
func (s *session) receive(stream api.BiRequestStream_RequestBiStreamClient, wake func(key)) {
	defer s.end()
	for {
		message, err := stream.Recv()
		if err != nil {
			return
		}
		var push struct {
			RequestID, DataID, Group string
			ServiceInfo              struct{ Name, GroupName string }
		}
		if json.Unmarshal(message.GetBody().GetValue(), &push) != nil {
			continue
		}
		var reply string
		switch message.GetMetadata().GetType() {
		case constant.CONFIG_CHANGE_NOTIFY_REQUEST_NAME:
			wake(key{push.Group, push.DataID})
			reply = "ConfigChangeNotifyResponse"
		case constant.NOTIFY_SUBSCRIBE_REQUEST_NAME:
			wake(key{push.ServiceInfo.GroupName, push.ServiceInfo.Name})
			reply = "NotifySubscriberResponse"
		case "ClientDetectionRequest":
			reply = "ClientDetectionResponse"
		case "ConnectResetRequest":
			return
		default:
			continue
		}
		ack := rpc_response.Response{ResultCode: constant.RESPONSE_CODE_SUCCESS, Success: true, RequestId: push.RequestID}
		if stream.Send(payload(reply, ack.GetBody(), nil)) != nil {
			return
		}
	}
}

func payload(kind, body string, headers map[string]string) *api.Payload {
	return &api.Payload{Metadata: &api.Metadata{Type: kind, Headers: headers}, Body: &anypb.Any{Value: []byte(body)}}
}
