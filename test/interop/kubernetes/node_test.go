//go:build interop

package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-gateway/sluice/test/harness"
)

const nodeName = "node-1"

type probe struct {
	HTTPGet struct{ Path, Port, Scheme string }
}

type podSpec struct {
	Containers []struct {
		Args []string
		Env  []struct {
			Name      string
			ValueFrom struct {
				SecretKeyRef *struct{ Name, Key string }
				FieldRef     *struct{ FieldPath string }
			}
		}
		Ports []struct {
			Name          string
			ContainerPort int
		}
		VolumeMounts                                []struct{ Name, MountPath string }
		StartupProbe, LivenessProbe, ReadinessProbe probe
		SecurityContext                             struct{ ReadOnlyRootFilesystem bool }
	}
	Volumes []struct {
		Name      string
		ConfigMap *struct{ Name string }
	}
}

// A pod is one of a Deployment, run as a process.
type pod struct {
	*harness.Process
	ports               map[string]string // loopback addresses, by name
	liveness, readiness string            // URLs
}

// A node does a kubelet's part. It gives ports, mounts and Services' names stand-ins on this host, and changes nothing else.
type node struct {
	*cluster
	services []string // a Service's host:port, then its pod's address, and so on
}

// admit makes a pod as the Deployment's controller would, which is when Pod Security judges it.
func (n *node) admit(deployment string) (name string, spec podSpec) {
	n.t.Helper()
	var d struct{ Spec struct{ Template object } }
	n.get("/apis/apps/v1/namespaces/"+namespace+"/deployments/"+deployment, &d)
	d.Spec.Template["metadata"].(object)["generateName"] = deployment + "-"
	var created struct {
		Metadata struct{ Name string }
		Spec     podSpec
	}
	must(0, json.Unmarshal(n.create(core+"/pods", d.Spec.Template), &created))
	return created.Metadata.Name, created.Spec
}

// run starts a pod of the Deployment, and waits until it passes its probes.
func (n *node) run(deployment string) *pod {
	n.t.Helper()
	name, spec := n.admit(deployment)
	container := spec.Containers[0]
	if !container.SecurityContext.ReadOnlyRootFilesystem {
		n.t.Errorf("%s can write to its root", name)
	}
	p := &pod{ports: map[string]string{}}
	standIns := append([]string{"$$", "$"}, n.services...)
	for _, port := range container.Ports {
		p.ports[port.Name] = harness.FreeAddr(n.t)
		standIns = append(standIns, fmt.Sprintf("=:%d", port.ContainerPort), "="+p.ports[port.Name])
	}
	folders := n.volumes(spec)
	for _, mount := range container.VolumeMounts {
		standIns = append(standIns, "="+mount.MountPath, "="+folders[mount.Name])
	}
	env := []string{"KUBERNETES_SERVICE_HOST=127.0.0.1"}
	for variable, value := range n.environment(spec) {
		env = append(env, variable+"="+value)
		standIns = append(standIns, "$("+variable+")", value)
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, strings.NewReplacer(standIns...).Replace(arg))
	}
	p.Process = harness.Start(n.t, env, harness.Binary(n.t), args...)
	n.t.Cleanup(p.Kill) // SIGTERM would wait for a balancer

	pass := func(pr probe) (url string) {
		url = strings.ToLower(pr.HTTPGet.Scheme) + "://" + p.ports[pr.HTTPGet.Port] + pr.HTTPGet.Path
		p.WaitUntil(name+" passes "+url, func() bool { return harness.Answers(url, http.StatusOK) })
		return url
	}
	pass(container.StartupProbe)
	p.liveness = pass(container.LivenessProbe)
	p.readiness = pass(container.ReadinessProbe)
	n.expose(deployment, name, p)
	return p
}

func (n *node) volumes(spec podSpec) (folders map[string]string) {
	folders = map[string]string{}
	for _, volume := range spec.Volumes {
		folders[volume.Name] = n.t.TempDir()
		var configMap struct{ Data map[string]string }
		if volume.ConfigMap != nil {
			n.get(core+"/configmaps/"+volume.ConfigMap.Name, &configMap)
		}
		for file, content := range configMap.Data {
			must(0, os.WriteFile(filepath.Join(folders[volume.Name], file), []byte(content), 0o400))
		}
	}
	return folders
}

func (n *node) environment(spec podSpec) map[string]string {
	env := map[string]string{}
	for _, variable := range spec.Containers[0].Env {
		switch from := variable.ValueFrom; {
		case from.SecretKeyRef != nil:
			var secret struct{ Data map[string][]byte }
			n.get(core+"/secrets/"+from.SecretKeyRef.Name, &secret)
			env[variable.Name] = string(secret.Data[from.SecretKeyRef.Key])
		case from.FieldRef != nil && from.FieldRef.FieldPath == "spec.nodeName":
			env[variable.Name] = nodeName
		default:
			n.t.Fatalf("%s is not from a Secret or the node", variable.Name)
		}
	}
	return env
}

// expose checks that the Deployment's Service and disruption budget select its pods and no others, and notes the Service's address.
func (n *node) expose(deployment, name string, p *pod) {
	n.t.Helper()
	var service struct {
		Spec struct {
			Selector map[string]string
			Ports    []struct {
				Port       int
				TargetPort string
			}
		}
	}
	var budget struct {
		Spec struct {
			Selector struct{ MatchLabels map[string]string }
		}
	}
	n.get(core+"/services/"+deployment, &service)
	n.get("/apis/policy/v1/namespaces/"+namespace+"/poddisruptionbudgets/"+deployment, &budget)
	for _, selector := range []map[string]string{service.Spec.Selector, budget.Spec.Selector.MatchLabels} {
		if selected := n.selected(selector); len(selected) != 1 || selected[0] != name {
			n.t.Errorf("%v selects %v, and not just %s", selector, selected, name)
		}
	}
	port := service.Spec.Ports[0]
	n.services = append(n.services, fmt.Sprintf("%s.%s.svc:%d", deployment, namespace, port.Port), p.ports[port.TargetPort])
}

func (n *node) selected(selector map[string]string) (names []string) {
	var terms []string
	for label, value := range selector {
		terms = append(terms, label+"="+value)
	}
	var pods struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	n.get(core+"/pods?labelSelector="+strings.Join(terms, ","), &pods)
	for _, item := range pods.Items {
		names = append(names, item.Metadata.Name)
	}
	return names
}
