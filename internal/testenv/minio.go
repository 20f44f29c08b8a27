package testenv

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is an empty bucket on a real MinIO.
type Bucket struct {
	// Endpoint is the server's http URL.
	Endpoint string
	secret   string
}

// URL is the BELAY_BLOB_URL of the bucket. The endpoint is the MinIO server's own, or that of a proxy in front of it.
func (b Bucket) URL(endpoint, prefix string) string {
	return fmt.Sprintf("s3://belay:%s@belay/%s?region=us-east-1&endpoint=%s", b.secret, prefix, endpoint)
}

// NewBucket runs the project's MinIO on loopback until the test ends.
func NewBucket(t testing.TB) Bucket {
	t.Helper()
	Slow(t)
	program := filepath.Join(moduleRoot(), ".tools", "minio", "bin", "minio")
	if _, err := os.Stat(program); err != nil {
		missing(t, "MinIO is not installed: run `.ci/install minio` (it needs micromamba)")
	}
	b := Bucket{secret: rand.Text()}
	// MinIO cannot pick a free port itself, and another process may take the one we picked, so starting is retried.
	for try := 0; b.Endpoint == ""; try++ {
		var printed string
		if b.Endpoint, printed = startMinIO(t, program, b.secret); b.Endpoint == "" && try == 3 {
			t.Fatalf("MinIO did not start:\n%s", printed)
		}
	}
	client, err := minio.New(strings.TrimPrefix(b.Endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4("belay", b.secret, ""), Region: "us-east-1",
	})
	if err == nil {
		err = client.MakeBucket(t.Context(), "belay", minio.MakeBucketOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func startMinIO(t testing.TB, program, secret string) (endpoint, printed string) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, dir := probe.Addr().String(), t.TempDir()
	_ = probe.Close()
	ctx, stop := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, program, "server", "--address", address, filepath.Join(dir, "data"))
	server.Env = []string{
		"HOME=" + dir, "MINIO_ROOT_USER=belay", "MINIO_ROOT_PASSWORD=" + secret, "MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CI_CD=on",
	}
	output, err := server.StdoutPipe()
	server.Stderr = server.Stdout
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stop(); _ = server.Wait() })
	for lines := bufio.NewScanner(output); lines.Scan(); printed += lines.Text() + "\n" {
		if strings.HasPrefix(lines.Text(), "API:") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return "http://" + address, ""
		}
	}
	return "", printed
}
