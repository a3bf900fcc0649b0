package web

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// A gateway's usual port, and how many after it are tried.
const (
	gatewayPort = 8080
	sparePorts  = 100
)

// freeGatewayAddress suggests where one more gateway can listen: a port that none of the
// instances has and, as a first gateway often runs beside the console, that is free here.
func freeGatewayAddress(instances []record.Instance) string {
	for port := gatewayPort; port < gatewayPort+sparePorts; port++ {
		suffix := ":" + strconv.Itoa(port)
		if slices.ContainsFunc(instances, func(i record.Instance) bool {
			return i.Presence != record.Stopped && strings.HasSuffix(i.Address, suffix)
		}) {
			continue
		}
		listener, err := net.Listen("tcp", "127.0.0.1"+suffix)
		if err == nil {
			_ = listener.Close()
			return "127.0.0.1" + suffix
		}
	}
	return "127.0.0.1:PORT"
}
