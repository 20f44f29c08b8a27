//go:build integration && linux

package faults

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/testenv"
)

var quiet = log.New(io.Discard, "", 0)

// blobStore is where the servers keep files, with a way to make their writes fail.
type blobStore interface {
	// url is BELAY_BLOB_URL.
	url() string
	// failWrites makes writes fail until heal is called. With landing set, a store that supports it keeps the bytes but
	// still reports a failure.
	failWrites(landing bool) (heal func())
	open() (blob.Store, error)
}

// bucket is a real MinIO behind a proxy.
type bucket struct {
	c                *campaign
	minio            testenv.Bucket
	front            *httptest.Server
	failing, landing atomic.Bool
}

func newBucket(c *campaign) *bucket {
	b := &bucket{c: c, minio: testenv.NewBucket(c.t)}
	target, err := url.Parse(b.minio.Endpoint)
	must(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = quiet // killed servers hang up
	b.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut || !b.failing.Load() {
			proxy.ServeHTTP(w, r)
			return
		}
		if b.landing.Load() {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	c.t.Cleanup(b.front.Close)
	return b
}

func (b *bucket) url() string { return b.minio.URL(b.front.URL, "blobs") }

func (b *bucket) failWrites(landing bool) func() {
	b.landing.Store(landing)
	b.failing.Store(true)
	return func() { b.failing.Store(false) }
}

func (b *bucket) open() (blob.Store, error) { return blob.NewS3(b.c.ctx, b.url()) }

// disk is the blob folder of a single server. Writes are made to fail by moving the folder away, since permissions would not
// stop root.
type disk struct{ c *campaign }

func (disk) url() string { return "" }

func (d disk) failWrites(bool) func() {
	pending, lost := d.c.servers[0].path("blobs", ".pending"), d.c.servers[0].path("..", "lost")
	d.c.need(os.Rename(pending, lost))
	return func() { d.c.need(errors.Join(os.RemoveAll(lost), os.Mkdir(pending, 0o700))) }
}

func (d disk) open() (blob.Store, error) { return blob.NewDisk(d.c.servers[0].path("blobs")) }
