package nacostest

import (
	"encoding/json"
	"time"
)

type serviceKey struct{ Namespace, GroupName, ServiceName string }

type namingRequest struct {
	serviceKey
	Type      string
	Instance  json.RawMessage
	Subscribe bool
}

func (f protocol) register(p *peer, r namingRequest) object {
	if f.auth.ReadOnly {
		return failure(403, "authorization failed!")
	}
	if r.Type == "registerInstance" {
		p.instances[r.serviceKey] = r.Instance
	} else {
		delete(p.instances, r.serviceKey)
	}
	f.showLater(r.serviceKey)
	return object{"resultCode": 200}
}

func (f protocol) list(p *peer, r namingRequest) object {
	if r.Subscribe {
		p.subscribed[r.serviceKey] = true
	}
	return object{"resultCode": 200, "serviceInfo": object{"hosts": f.services[r.serviceKey]}}
}

// dropInstances forgets what a client that has gone had registered.
func (f *Fake) dropInstances(p *peer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for k := range p.instances {
		f.showLater(k)
	}
	clear(p.instances)
}

// showLater has readers see a service's instances after the lag, and tells its subscribers then.
func (f *Fake) showLater(k serviceKey) {
	time.AfterFunc(f.lag, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.services[k] = nil
		for _, p := range f.peers {
			if instance := p.instances[k]; instance != nil {
				f.services[k] = append(f.services[k], instance)
			}
			if p.subscribed[k] && !f.muted {
				p.push(encode("NotifySubscriberRequest", object{"serviceInfo": object{"name": k.ServiceName, "groupName": k.GroupName}}))
			}
		}
	})
}
