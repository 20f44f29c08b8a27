package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// PgBouncer runs a pooler in front of a database until the test ends, and returns the URL that leads through it.
func PgBouncer(t testing.TB, databaseURL, mode string) string {
	t.Helper()
	Slow(t)
	const program = "/usr/sbin/pgbouncer"
	if _, err := os.Stat(program); err != nil {
		missing(t, "PgBouncer is not installed: run `.ci/install pgbouncer`")
	}
	database, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = free.Close() // only its port is needed
	password, _ := database.User.Password()
	settings := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s password=%s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n",
		database.Hostname(), database.Port(), database.User.Username(), password, free.Addr().(*net.TCPAddr).Port, mode)
	if os.Geteuid() == 0 {
		settings += "user = nobody\n" // it refuses to run as root
	}
	file := filepath.Join(t.TempDir(), "pgbouncer.ini")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	pooler := exec.CommandContext(t.Context(), program, file)
	log, _ := pooler.StderrPipe() // it fails only after Start
	if err := pooler.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pooler.Wait() })
	var printed strings.Builder
	for lines := bufio.NewScanner(log); !strings.Contains(printed.String(), "process up"); fmt.Fprintln(&printed, lines.Text()) {
		if !lines.Scan() {
			t.Fatalf("PgBouncer did not start:\n%s", &printed)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	database.Host = free.Addr().String()
	return database.String()
}
