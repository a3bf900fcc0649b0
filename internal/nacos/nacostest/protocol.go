package nacostest

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	api "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"google.golang.org/grpc/codes"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
)

var (
	errDown   = status.Error(codes.Unavailable, "the fake Nacos is down")
	validName = regexp.MustCompile(`^[\w.:-]+$`)
)

// protocol is the fake's gRPC side.
type protocol struct{ *Fake }

type object = map[string]any

// peer is a connected client.
type peer struct {
	listening  map[entryKey]bool
	instances  map[serviceKey]json.RawMessage
	subscribed map[serviceKey]bool
	pushes     chan *api.Payload
	drop       context.CancelFunc
}

func (p *peer) notify(k entryKey) {
	p.push(encode("ConfigChangeNotifyRequest", object{"tenant": k.Tenant, "group": k.Group, "dataId": k.DataID}))
}

func (p *peer) push(message *api.Payload) {
	select {
	case p.pushes <- message:
	default: // a real server gives up on a slow client too
	}
}

func (f protocol) RequestBiStream(stream api.BiRequestStream_RequestBiStreamServer) error {
	if _, err := stream.Recv(); err != nil { // the set-up
		return err
	}
	ctx, drop := context.WithCancel(stream.Context())
	defer drop()
	p := &peer{
		listening: map[entryKey]bool{}, instances: map[serviceKey]json.RawMessage{}, subscribed: map[serviceKey]bool{},
		pushes: make(chan *api.Payload, 64), drop: drop,
	}
	defer f.dropInstances(p)
	f.mu.Lock()
	f.peers[remote(ctx)] = p
	f.sessions++
	f.mu.Unlock()
	go func() {
		for ctx.Err() == nil {
			if _, err := stream.Recv(); err != nil {
				drop()
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return errDown
		case message := <-p.pushes:
			if err := stream.Send(message); err != nil {
				return err
			}
		}
	}
}

type request struct {
	entryKey
	namingRequest
	Content, CasMd5      string
	ConfigListenContexts []struct {
		entryKey
		Md5 string
	}
}

func (f protocol) Request(ctx context.Context, in *api.Payload) (*api.Payload, error) {
	var r request
	if err := json.Unmarshal(in.GetBody().GetValue(), &r); err != nil {
		return nil, err
	}
	kind := in.GetMetadata().GetType()
	if kind == "ConfigPublishRequest" && f.trouble(r.DataID) == Unanswered {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.peers[remote(ctx)]
	var answer object
	switch {
	case f.down:
		return nil, errDown
	case kind == "ServerCheckRequest", kind == "HealthCheckRequest" && p != nil:
		answer = object{"resultCode": 200}
	case p == nil:
		answer = failure(301, "Connection is unregistered.")
	case !f.auth.Off && in.GetMetadata().GetHeaders()["accessToken"] != f.token:
		answer = failure(403, "token invalid!")
	case kind == "ConfigBatchListenRequest":
		answer = f.listen(p, r)
	case kind == "InstanceRequest":
		answer = f.register(p, r.namingRequest)
	case kind == "SubscribeServiceRequest", kind == "ServiceQueryRequest":
		answer = f.list(p, r.namingRequest)
	default:
		answer = f.access(kind, r)
	}
	return encode(strings.TrimSuffix(kind, "Request")+"Response", answer), nil
}

func (f protocol) trouble(dataID string) Trouble {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.troubles[dataID]
}

// listen, alone, does not read the namespace "public" as "".
func (f protocol) listen(p *peer, r request) object {
	var changed []entryKey
	for _, c := range r.ConfigListenContexts {
		p.listening[c.entryKey] = true
		if util.Md5(f.entry(c.entryKey).visible) != c.Md5 {
			changed = append(changed, c.entryKey)
		}
	}
	return object{"resultCode": 200, "changedConfigs": changed}
}

func (f protocol) access(kind string, r request) object {
	if !validName.MatchString(r.DataID) || !validName.MatchString(r.Group) {
		return failure(400, "Param check invalid")
	}
	if r.Tenant == "public" {
		r.Tenant = ""
	}
	e := f.entry(r.entryKey)
	switch kind {
	case "ConfigQueryRequest":
		if e.visible == "" {
			return failure(300, "config data not exist")
		}
		return object{"resultCode": 200, "content": e.visible}
	case "ConfigPublishRequest":
		if f.troubles[r.DataID] == Refused {
			return failure(500, "the database failed")
		}
		if strings.ContainsFunc(r.Content, func(c rune) bool { return utf8.RuneLen(c) == 4 }) {
			return failure(500, "Incorrect string value for column 'content' at row 1")
		}
		if r.CasMd5 != "" && e.stored() != "" && r.CasMd5 != util.Md5(e.stored()) {
			return failure(500, "Cas publish fail, server md5 may have changed.")
		}
		f.write(r.entryKey, r.Content)
	case "ConfigRemoveRequest":
		f.write(r.entryKey, "")
	default:
		return failure(302, "RequestHandler Not Found")
	}
	return object{"resultCode": 200}
}

func failure(code int, message string) object {
	return object{"resultCode": 500, "errorCode": code, "message": message}
}

func encode(kind string, body object) *api.Payload {
	return &api.Payload{Metadata: &api.Metadata{Type: kind}, Body: &anypb.Any{Value: []byte(util.ToJsonString(body))}}
}

func remote(ctx context.Context) string {
	p, _ := grpcpeer.FromContext(ctx)
	return p.Addr.String()
}
