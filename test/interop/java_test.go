//go:build interop

// Package interop runs stock Spring Cloud Alibaba apps from Maven Central against
// a console and r-nacos. `make interop` runs it.
package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

// startPatience is longer than the harness's, as Spring starts slowly on a busy machine.
const startPatience = 5 * time.Minute

// A line is a set of versions that run together; app/pom.xml has them.
type line struct{ name, sentinel, routes string }

var lines = []line{
	{"current", "1.8.9", "spring.cloud.gateway.server.webflux.routes"},
	{"older", "1.8.6", "spring.cloud.gateway.routes"},
}

// maven guards the local repository, which is not safe for two downloads at once.
var maven sync.Mutex

// build compiles one kind of app and returns its class path.
func build(t *testing.T, l line, kind string) string {
	maven.Lock()
	defer maven.Unlock()
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS("app")); err != nil {
		t.Fatal(err)
	}
	mvn := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", project, "-P"+l.name+","+kind,
		"compile", "dependency:build-classpath", "-Dmdep.outputFile=target/libraries")
	mvn.Env = append(os.Environ(), "MAVEN_OPTS=-XX:TieredStopAtLevel=1 "+os.Getenv("MAVEN_OPTS"))
	if out, err := mvn.CombinedOutput(); err != nil {
		t.Fatalf("mvn: %v\n%s", err, out)
	}
	libraries, err := os.ReadFile(filepath.Join(project, "target/libraries"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(project, "target/classes") + string(os.PathListSeparator) + string(libraries)
}

// A javaApp is a running one, with a tally of what it was sent.
type javaApp struct {
	*harness.Process
	t        *testing.T
	addr     string
	answered map[string]map[int]int // by path and status
}

func startJava(t *testing.T, classPath, name, nacosAddr, console string, b record.Binding, settings ...string) *javaApp {
	app := &javaApp{t: t, addr: harness.FreeAddr(t), answered: map[string]map[int]int{}}
	host, port, _ := net.SplitHostPort(app.addr)
	_, commandPort, _ := net.SplitHostPort(harness.FreeAddr(t))
	settings = append(settings, "spring.application.name="+name, "server.address="+host, "server.port="+port, "spring.main.banner-mode=off",
		"spring.cloud.sentinel.eager=true", "spring.cloud.sentinel.transport.dashboard="+console, "spring.cloud.sentinel.transport.port="+commandPort)
	for typ, dataID := range b.DataIDs {
		for key, value := range map[string]string{"server-addr": nacosAddr, "group-id": b.Group, "data-id": dataID, "rule-type": string(typ)} {
			settings = append(settings, fmt.Sprintf("spring.cloud.sentinel.datasource.%s.nacos.%s=%s", typ, key, value))
		}
	}
	app.Process = harness.Start(t, nil, "java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.home="+t.TempDir(), "-cp", classPath,
		"interop.App", "--spring.config.location=file:"+harness.WriteFile(t, "app.properties", strings.Join(settings, "\n")))
	app.awaitStart(1)
	return app
}

// awaitStart sends no request, so that the tally stays true.
func (a *javaApp) awaitStart(runs int) {
	for deadline := time.Now().Add(startPatience); strings.Count(a.Log(), "Started App in") < runs; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) || strings.Contains(a.Log(), "Application run failed") {
			a.t.Fatal("the app did not start")
		}
	}
}

// admits sends a request n times, and counts those that Sentinel lets in.
func (a *javaApp) admits(n int, target string, headers ...string) (admitted int) {
	path, _, _ := strings.Cut(target, "?")
	if a.answered[path] == nil {
		a.answered[path] = map[int]int{}
	}
	for range n {
		status := harness.Send(a.t, http.MethodGet, "http://"+a.addr+target, "", headers...).Status
		if a.answered[path][status]++; status == http.StatusNotFound {
			a.t.Fatalf("the app has no %s", target)
		} else if status != http.StatusTooManyRequests {
			admitted++
		}
	}
	return admitted
}

// tally counts the requests to paths that start with prefix.
func (a *javaApp) tally(prefix string) (admitted, refused int) {
	for path, statuses := range a.answered {
		if !strings.HasPrefix(path, prefix) {
			continue
		}
		for status, n := range statuses {
			if status == http.StatusTooManyRequests {
				refused += n
			} else {
				admitted += n
			}
		}
	}
	return admitted, refused
}
