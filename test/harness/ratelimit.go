package harness

import (
	"net"
	"os"
	"path/filepath"
)

// StartRatelimit runs envoyproxy/ratelimit on one configuration, without statistics, and returns its gRPC address.
// The command ends with the path of its binary, which the project does not build.
func StartRatelimit(t T, redis *Redis, config string, command ...string) (p *Process, addr string) {
	t.Helper()
	root := t.TempDir()
	folder := filepath.Join(root, "ratelimit", "config")
	must(t, "make a folder", os.MkdirAll(folder, 0o700))
	must(t, "write the configuration", os.WriteFile(filepath.Join(folder, "config.yaml"), []byte(config), 0o600))
	env := []string{
		"RUNTIME_ROOT=" + root, "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false", "REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + redis.Addr,
		"USE_STATSD=false", "DISABLE_STATS=true", "LOG_LEVEL=warn",
	}
	for _, server := range []string{"", "DEBUG_", "GRPC_"} {
		addr = FreeAddr(t)
		host, port, _ := net.SplitHostPort(addr)
		env = append(env, server+"HOST="+host, server+"PORT="+port)
	}
	p = Start(t, env, command[0], command[1:]...)
	p.WaitForPort(addr)
	return p, addr
}
