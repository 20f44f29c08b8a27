package proc_test

import (
	"io"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/belay/belay/internal/proc"
)

// succeeds runs this binary in one of its roles.
func succeeds(t *testing.T, sandbox proc.Sandbox, role string, args ...string) bool {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	out, err := output(t, proc.Spec{
		Argv: append([]string{self}, args...), Env: []string{roleVariable + "=" + role}, Sandbox: sandbox.With([]string{self}, nil),
	})
	t.Log(role, args, out, err)
	return err == nil
}

func TestATreeReachesItsServicesAndItsOwnServersAndNothingElse(t *testing.T) {
	foreign, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer foreign.Close()
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer datagrams.Close()

	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		if succeeds(t, sandbox, "dialer", "tcp", foreign.Addr().String()) {
			t.Error("a tree with no network reached the machine's loopback")
		}
		sandbox.Loopback = &proc.Loopback{}
		service, err := sandbox.Loopback.Listen()
		check(t, err)
		defer service.Close()
		heard := make(chan string, 1)
		go func() {
			if conn, err := service.Accept(); err == nil {
				defer conn.Close()
				text, _ := io.ReadAll(conn)
				heard <- string(text)
			}
		}()
		if !succeeds(t, sandbox, "dialer", "tcp", service.Addr().String()) || <-heard != "hello" {
			t.Error("the tree did not reach its service")
		}
		if !succeeds(t, sandbox, "server") {
			t.Error("the tree did not reach its own server")
		}
		if succeeds(t, sandbox, "dialer", "tcp", foreign.Addr().String()) {
			t.Error("the tree reached another server on the machine's loopback")
		}
		if !sandbox.Enforced().Namespaces && succeeds(t, sandbox, "dialer", "mptcp") {
			t.Error("the tree has a Multipath TCP socket, which Landlock's rules do not cover")
		}

		// A send can succeed and go nowhere, so see which datagram arrives first.
		succeeds(t, sandbox, "dialer", "udp", datagrams.LocalAddr().String())
		_, err = datagrams.WriteTo([]byte("marker"), datagrams.LocalAddr())
		check(t, err)
		first := make([]byte, 16)
		if n, _, err := datagrams.ReadFrom(first); err != nil || string(first[:n]) != "marker" {
			t.Errorf("the tree sent %q over UDP (%v)", first[:n], err)
		}
	})
}

func TestTheMachinesNetworkCanBeGivenWholeOrByPort(t *testing.T) {
	var addresses []*net.TCPAddr
	for range 2 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().(*net.TCPAddr))
	}
	eachLevel(t, func(t *testing.T, sandbox proc.Sandbox) {
		reached := func() (got string) {
			for _, address := range addresses {
				got += strconv.FormatBool(succeeds(t, sandbox, "dialer", "tcp", address.String())) + " "
			}
			return got
		}
		sandbox.HostNetwork = true
		whole := reached()
		sandbox.Ports = []uint16{uint16(addresses[0].Port)}
		if byPort := reached(); whole != "true true " || byPort != "true false " || succeeds(t, sandbox, "dialer", "mptcp") {
			t.Errorf("with the whole network it reached %s, and with one port %s, or it has Multipath TCP", whole, byPort)
		}
	})
}
