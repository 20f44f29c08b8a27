//go:build integration

package bench

import (
	"bufio"
	encoding "encoding/binary"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// countRoundTrips returns the URL of a proxy to a PostgreSQL database without TLS. It counts the ReadyForQuery messages, with
// which PostgreSQL ends each round trip.
func countRoundTrips(b *testing.B, databaseURL string) (proxyURL string, count *atomic.Int64) {
	address, err := url.Parse(databaseURL)
	check(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	count = new(atomic.Int64)
	go func(database string) {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relayAndCount(client, database, count)
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String(), count
}

func relayAndCount(client net.Conn, database string, count *atomic.Int64) {
	defer client.Close()
	server, err := net.Dial("tcp", database)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	answers := bufio.NewReader(io.TeeReader(server, client))
	// A message is a letter, and a length that includes its own four bytes.
	for header := make([]byte, 5); ; {
		if _, err := io.ReadFull(answers, header); err != nil {
			return
		}
		if header[0] == 'Z' {
			count.Add(1)
		}
		if _, err := answers.Discard(int(encoding.BigEndian.Uint32(header[1:])) - 4); err != nil {
			return
		}
	}
}
