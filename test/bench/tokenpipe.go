package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

// askInBatches stands in for Sentinel's client, which tires before either server does. It keeps as many requests
// out as the load has threads, on one connection, and returns the same figures. The latencies are those of whole batches.
func askInBatches(t harness.T, addr string, load tokenLoad) []int {
	conn, err := net.Dial("tcp", addr)
	check(t, "connect to the token server", err)
	defer conn.Close()
	check(t, "set a deadline", conn.SetDeadline(time.Now().Add(*runTime+10*time.Second)))
	in, failed := bufio.NewReader(conn), 0
	var batch []byte
	var micros []float64
	for end := time.Now().Add(*runTime); time.Now().Before(end); {
		batch = batch[:0]
		for range load.threads {
			batch = appendParamRequest(batch, load.flowID, "user-"+strconv.Itoa(rand.IntN(load.keys)))
		}
		began := time.Now()
		_, err = conn.Write(batch)
		check(t, "ask for tokens", err)
		for range load.threads {
			const statusAt = 7
			var answer [16]byte
			_, err = io.ReadFull(in, answer[:])
			check(t, "read a token", err)
			if answer[statusAt] != 0 {
				failed++
			}
		}
		micros = append(micros, float64(time.Since(began).Microseconds()))
	}
	return []int{len(micros) * load.threads, failed, int(median(micros)), int(quantile(micros, 0.99))}
}

// appendParamRequest asks for one permit for one value.
func appendParamRequest(to []byte, flowID int, value string) []byte {
	const fixedSize, number, param, permits, values, text = 26, 1, 2, 1, 1, 7
	order := binary.BigEndian
	to = order.AppendUint16(to, uint16(fixedSize+len(value)))
	to = append(order.AppendUint32(to, number), param)
	to = order.AppendUint32(order.AppendUint64(to, uint64(flowID)), permits)
	to = append(order.AppendUint32(to, values), text)
	return append(order.AppendUint32(to, uint32(len(value))), value...)
}
