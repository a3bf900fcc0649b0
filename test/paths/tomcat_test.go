//go:build interop

package paths

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestTomcat(t *testing.T) {
	listed := filepath.Join(t.TempDir(), "libraries")
	mvn := exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", "tomcat",
		"dependency:build-classpath", "-Dmdep.outputFile="+listed)
	if out, err := mvn.CombinedOutput(); err != nil {
		t.Fatalf("mvn: %v\n%s", err, out)
	}
	libraries, err := os.ReadFile(listed)
	if err != nil {
		t.Fatal(err)
	}
	strict, lenient := harness.FreeAddr(t), harness.FreeAddr(t)
	_, strictPort, _ := net.SplitHostPort(strict)
	_, lenientPort, _ := net.SplitHostPort(lenient)
	tomcat := harness.Start(t, nil, "java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", string(libraries),
		"tomcat/Echo.java", t.TempDir(), strictPort, lenientPort)
	tomcat.WaitForLog("ready")

	t.Run("as it comes", func(t *testing.T) { testBehindGateway(t, strict) })
	t.Run("taking hidden slashes", func(t *testing.T) { testBehindGateway(t, lenient) })
	t.Run("behind nginx that decodes", func(t *testing.T) {
		testBehindGateway(t, startNginx(t, "location / { proxy_pass http://"+lenient+"/; }"))
	})
}
