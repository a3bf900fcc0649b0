package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_response"
	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

const deregisterTimeout = 2 * time.Second

// The kinds of request about an instance.
const (
	registerInstance   = "registerInstance"
	deregisterInstance = "deregisterInstance"
)

// rejoinTime is how long instances get to find a restarted server, which has forgotten them.
var rejoinTime = 15 * time.Second

// Instance is a healthy, enabled instance of a service.
type Instance struct {
	Addr   string  // host:port
	Weight float64 // above 0, and often below 1
	Secure bool    // it takes HTTPS, by the metadata that Spring Cloud reads
}

// URL is where the instance takes requests.
func (i Instance) URL() string {
	if i.Secure {
		return "https://" + i.Addr
	}
	return "http://" + i.Addr
}

// WatchService returns at once. Until ctx ends it calls changed, one call at a
// time, with the service's instances sorted by address: as soon as they can be
// read, and then whenever they differ. Group "" is DEFAULT_GROUP.
func (c *Client) WatchService(ctx context.Context, group, service string, changed func([]Instance)) error {
	k, err := serviceKey(group, service)
	if err != nil {
		return err
	}
	var (
		last  []Instance
		first *session
	)
	list := serviceList{Client: c, service: k}
	c.naming.follow(ctx, k, func(ctx context.Context, s *session) error {
		hosts, err := list.read(ctx, s)
		if err != nil {
			return err
		}
		instances := usable(hosts)
		if first == nil {
			first = s
		} else if slices.Equal(instances, last) || len(instances) == 0 && s != first && time.Since(s.began) < rejoinTime {
			return nil
		}
		last = instances
		changed(slices.Clone(instances))
		return nil
	})
	return nil
}

// serviceList reads one service, and has each session push its changes.
type serviceList struct {
	*Client
	service    key
	subscribed *session
}

func (l *serviceList) read(ctx context.Context, s *session) ([]model.Instance, error) {
	var request rpc_request.IRequest = rpc_request.NewServiceQueryRequest(l.namingNamespace(), l.service.name, l.service.group, "", false, 0)
	if s != l.subscribed {
		request = rpc_request.NewSubscribeServiceRequest(l.namingNamespace(), l.service.name, l.service.group, "", true)
	}
	var answer rpc_response.QueryServiceResponse // a subscription's answer has the same form
	if err := l.naming.callOn(ctx, s, request, &answer); err != nil {
		return nil, err
	}
	l.subscribed = s
	return answer.ServiceInfo.Hosts, nil
}

func usable(hosts []model.Instance) []Instance {
	var instances []Instance
	for _, h := range hosts {
		if h.Healthy && h.Enable && h.Weight > 0 {
			address := net.JoinHostPort(h.Ip, strconv.FormatUint(h.Port, 10))
			instances = append(instances, Instance{address, h.Weight, strings.EqualFold(h.Metadata["secure"], "true")})
		}
	}
	slices.SortFunc(instances, func(a, b Instance) int { return cmp.Compare(a.Addr, b.Addr) })
	return instances
}

// Register returns at once, and keeps addr listed as an instance of service
// until deregister is called or the client closes. Nacos allows a client one
// instance of each service. Group "" is DEFAULT_GROUP.
func (c *Client) Register(group, service, addr string) (deregister func(), err error) {
	k, err := serviceKey(group, service)
	if err != nil {
		return nil, err
	}
	host, portText, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return nil, fmt.Errorf("cannot register %q in Nacos: give a host and port that callers can reach", addr)
	}
	instance := ephemeral(host, port, map[string]string{})
	var registered *session
	ctx, stop := context.WithCancel(context.Background())
	done := c.naming.follow(ctx, k, func(ctx context.Context, s *session) error {
		if s == registered {
			return c.naming.callOn(ctx, s, rpc_request.NewHealthCheckRequest(), nil)
		}
		err := c.naming.callOn(ctx, s, c.instanceRequest(registerInstance, k, instance), nil)
		if err == nil {
			registered = s
		}
		return err
	})
	return func() {
		stop()
		<-done
		s := c.naming.live()
		if s == nil {
			return // the instance went with its session
		}
		ctx, cancel := context.WithTimeout(context.Background(), deregisterTimeout)
		defer cancel()
		if c.naming.callOn(ctx, s, c.instanceRequest(deregisterInstance, k, instance), nil) != nil {
			s.end()
		}
	}, nil
}

// ephemeral is an instance that Nacos lists for as long as the session that registered it lasts.
func ephemeral(host string, port uint64, metadata map[string]string) model.Instance {
	return model.Instance{
		Ip: host, Port: port, Weight: 1, Healthy: true, Enable: true, Ephemeral: true,
		ClusterName: "DEFAULT", Metadata: metadata,
	}
}

func (c *Client) instanceRequest(kind string, service key, instance model.Instance) rpc_request.IRequest {
	return rpc_request.NewInstanceRequest(c.namingNamespace(), service.name, service.group, kind, instance)
}

func serviceKey(group, service string) (key, error) {
	k := key{cmp.Or(group, constant.DEFAULT_GROUP), service}
	return k, errors.Join(groupRule.check(k.group), serviceRule.check(k.name))
}

// namingNamespace spells out the default namespace, which configuration leaves blank.
func (c *Client) namingNamespace() string {
	return cmp.Or(c.namespace, constant.DEFAULT_NAMESPACE_ID)
}
