package blob_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/testenv"
)

func openS3(t *testing.T, url string) blob.Store {
	t.Helper()
	store, err := blob.NewS3(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestS3(t *testing.T) {
	bucket := testenv.NewBucket(t)
	fresh := func(t *testing.T) blob.Store { return openS3(t, bucket.URL(bucket.Endpoint, rand.Text())) }
	blobtest.Run(t, fresh)

	t.Run("a blob of several parts is whole or absent", func(t *testing.T) {
		store, broken := fresh(t), errors.New("the source broke")
		for _, size := range []int{8 << 20, 17 << 20} {
			data := make([]byte, size)
			_, _ = rand.Read(data)
			if put, err := store.Put(t.Context(), "large", bytes.NewReader(data)); err != nil || put != int64(size) {
				t.Fatalf("Put = %d, %v", put, err)
			}
			if _, err := store.Put(t.Context(), "large",
				io.MultiReader(bytes.NewReader(make([]byte, 9<<20)), iotest.ErrReader(broken))); !errors.Is(err, broken) {
				t.Errorf("Put = %v, want the reader's error", err)
			}
			r, err := store.Open(t.Context(), "large", 0, -1)
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) {
				t.Errorf("read %d other bytes: %v", len(got), err)
			}
			_ = r.Close()
		}
	})

	t.Run("an outage is not a missing blob", func(t *testing.T) {
		proxy := testenv.NewProxy(t, bucket.Endpoint)
		store := openS3(t, bucket.URL(proxy.URL, ""))
		proxy.Cut()
		if _, err := store.Size(t.Context(), "any"); !errors.Is(err, blob.ErrUnavailable) || errors.Is(err, blob.ErrNotFound) {
			t.Errorf("Size = %v", err)
		}
	})

	t.Run("a bad URL is named without its secret", func(t *testing.T) {
		good := bucket.URL(bucket.Endpoint, "")
		for url, want := range map[string]string{
			strings.Replace(good, "@belay", "@other", 1):           "no bucket other",
			"s3://belay:hunter2@belay?endpoint=" + bucket.Endpoint: "check BELAY_BLOB_URL",
			"s3://belay:12/hunter2@belay":                          "percent-encoded",
			"gs://belay:hunter2@belay":                             "not valid",
			good + "&bucket=x":                                     "bucket",
		} {
			if _, err := blob.NewS3(t.Context(), url); err == nil ||
				!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestS3BelowAnEndpointsPath(t *testing.T) {
	bucket := testenv.NewBucket(t)
	keyed, _ := url.Parse(bucket.URL("", ""))
	secret, _ := keyed.User.Password()
	inner, _ := url.Parse(bucket.Endpoint)
	const path = "/storage/v1/s3"
	// MinIO has no such path. This front checks the signature for it, and signs again for MinIO.
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		signed := r.In.Clone(t.Context())
		_, names, _ := strings.Cut(signed.Header.Get("Authorization"), "SignedHeaders=")
		maps.DeleteFunc(signed.Header, func(name string, _ []string) bool { return !strings.Contains(names, strings.ToLower(name)) })
		again := signer.SignV4(*signed, "belay", secret, "", "us-east-1").Header
		if again.Get("X-Amz-Date") == r.In.Header.Get("X-Amz-Date") && again.Get("Authorization") != r.In.Header.Get("Authorization") ||
			!strings.HasPrefix(r.In.URL.Path, path+"/belay") {
			t.Errorf("%s %s is not signed for the endpoint's path", r.In.Method, r.In.URL)
		}
		r.Out.URL.Path, r.Out.URL.RawPath = strings.TrimPrefix(r.In.URL.Path, path), ""
		r.SetURL(inner)
		r.Out.Header = signer.SignV4(*r.Out, "belay", secret, "", "us-east-1").Header
	}})
	defer front.Close()
	for _, endpoint := range []string{front.URL + path + "/", bucket.Endpoint + "/belay"} {
		store, data := openS3(t, bucket.URL(endpoint, rand.Text())), make([]byte, 9<<20)
		for _, size := range []int{3, len(data)} {
			if _, err := store.Put(t.Context(), "a/b", bytes.NewReader(data[:size])); err != nil {
				t.Fatal(err)
			}
			if got, err := store.Size(t.Context(), "a/b"); err != nil || got != int64(size) {
				t.Errorf("Size at %s = %d, %v", endpoint, got, err)
			}
		}
	}
}
