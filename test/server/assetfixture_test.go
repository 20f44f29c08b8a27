package server_test

import (
	"bytes"
	"log/slog"
	"mime/multipart"
	"net/textproto"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/control/asset"
	"github.com/belay/belay/internal/server"
	"github.com/belay/belay/internal/testenv/servertest"
)

const (
	readContent = "GET /api/assets/{assetId}/content"
	uploadAsset = "POST /api/companies/{companyId}/assets"
	attachFile  = "POST /api/companies/{companyId}/issues/{issueId}/attachments"
	readProject = "GET /api/projects/{id}"
)

// eachWithBlobs is like servertest.Each, with a blob store in which the test can inject faults for assets.
func eachWithBlobs(t *testing.T, test func(*testing.T, *servertest.Server, *blobtest.Faulty), options ...servertest.Option) {
	var byHome sync.Map
	servertest.Each(t, func(t *testing.T, s *servertest.Server) {
		blobs, _ := byHome.Load(s.Config.Home)
		test(t, s, blobs.(*blobtest.Faulty))
	}, append(options, func(c *server.Config) {
		blobs := &blobtest.Faulty{Prefix: "assets/"}
		byHome.Store(c.Home, blobs)
		c.WrapBlobs = blobs.Wrap
	})...)
}

func postFile(c servertest.Caller, path, name, contentType, content string) servertest.Reply {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition("file", name)}, "Content-Type": {contentType},
	})
	_, _ = part.Write([]byte(content))
	_ = form.Close()
	return c.With("Content-Type", form.FormDataContentType()).Post(path, &body)
}

func readAssetPage(p *servertest.Puppet, assetID string, offset, limit int) servertest.Reply {
	return p.Call("call_api", M{
		"operationId": readContent, "pathParams": M{"assetId": assetID}, "responseText": M{"offsetBytes": offset, "limitBytes": limit},
	})
}

func captureUsage(s *servertest.Server, p *servertest.Puppet) servertest.JSON {
	return s.Get("/api/runs/" + p.RunID + "/capture-usage").OK().JSON
}

func wantBlobs(t *testing.T, blobs *blobtest.Faulty, count int) {
	t.Helper()
	if keys := blobs.Keys(); len(keys) != count {
		t.Errorf("the store holds %v, want %d blobs", keys, count)
	}
}

func assetsOf(s *servertest.Server, blobs *blobtest.Faulty) *asset.Service {
	return &asset.Service{Store: s.Store, Blobs: blobs, Log: slog.New(slog.DiscardHandler)}
}

// sweepAssets runs the asset clean-up as if the clock were ahead by later.
func sweepAssets(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty, later time.Duration) {
	t.Helper()
	if err := assetsOf(s, blobs).Sweep(t.Context(), time.Now().Add(later)); err != nil {
		t.Fatal(err)
	}
}

// holdBlobs stops the next call that reaches the point, until release.
func holdBlobs(t *testing.T, blobs *blobtest.Faulty, point blobtest.Point) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	blobs.On(point, func() error {
		blobs.On(point, nil)
		arrive()
		<-released
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return arrived, release
}

func meanwhile(call func() servertest.Reply) <-chan servertest.Reply {
	reply := make(chan servertest.Reply, 1)
	go func() { reply <- call() }()
	return reply
}
