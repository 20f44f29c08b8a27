package server_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/belay/belay/internal/blob/blobtest"
	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/capture"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testenv/servertest"
)

var errInjected = errors.New("an injected fault")

// capturing is a live run with a separate capture service, as a second server would have. Tests use it for streams that no
// API route can produce.
type capturing struct {
	*capture.Service
	t     *testing.T
	s     *servertest.Server
	blobs *blobtest.Faulty
	acme  servertest.Company
	p     *servertest.Puppet
	actor control.Actor
}

func eachCapturing(t *testing.T, test func(*testing.T, capturing)) {
	eachWithBlobs(t, func(t *testing.T, s *servertest.Server, blobs *blobtest.Faulty) {
		c := capturing{t: t, s: s, blobs: blobs, acme: s.Company("Acme")}
		c.Service = &capture.Service{Assets: assetsOf(s, blobs), Writer: s.Store, Limits: capture.DefaultLimits}
		_, c.p = c.acme.PuppetAgent("Ada", nil).Start("Work", nil)
		binding, err := control.Bind(t.Context(), s.Store.Queries, c.p.RunID)
		if err != nil {
			t.Fatal(err)
		}
		c.actor = binding.Actor()
		test(t, c)
	})
}

func (c capturing) take(body io.Reader, length int64, want capture.Failure) capture.Result {
	c.t.Helper()
	result, err := c.Capture(c.t.Context(), c.actor, capture.Source{Length: length, Body: body})
	if err != nil || result.Failure != want {
		c.t.Errorf("got the failure %q and the error %v, want %q", result.Failure, err, want)
	}
	return result
}

func (c capturing) want(charged, held, assets, blobs int) {
	c.t.Helper()
	captureUsage(c.s, c.p).Has(M{"chargedBytes": charged, "companyBytes": held})
	if got := c.acme.List("assets").Items(); len(got) != assets {
		c.t.Errorf("there are %d assets, want %d", len(got), assets)
	}
	wantBlobs(c.t, c.blobs, blobs)
}

func letters(size int) io.Reader { return strings.NewReader(strings.Repeat("x", size)) }

func TestAStreamOfUnknownLengthIsChargedItsSize(t *testing.T) {
	eachCapturing(t, func(t *testing.T, c capturing) {
		if small := c.take(letters(24<<10), 0, ""); len(small.Inline) != 24<<10 {
			t.Errorf("24 KiB of text is not inline: %+v", small)
		}
		c.take(letters(24<<10+1), 0, "")
		c.take(strings.NewReader("\x00\xff"), 0, "")
		c.take(letters(3<<20), 0, "")
		const sum = 24<<10 + 1 + 2 + 3<<20
		c.want(sum, sum, 3, 3)

		c.Limits.RunBytes = sum + 100_000
		c.take(letters(100_000), 0, "")
		c.Limits.RunBytes, c.Limits.ResponseBytes = 1<<30, 200_000
		c.take(letters(200_001), 0, capture.TooLarge)
		c.want(sum+300_000, sum+100_000, 4, 4)
	})
}

func TestABrokenStreamCostsTheRunItsReservationAndTheCompanyNothing(t *testing.T) {
	eachCapturing(t, func(_ *testing.T, c capturing) {
		broken := func(after int) io.Reader { return io.MultiReader(letters(after), iotest.ErrReader(errInjected)) }
		c.take(broken(10), 0, capture.TransportFailure)
		c.want(0, 0, 0, 0)
		c.take(broken(50_000), 70_000, capture.TransportFailure)
		c.take(letters(50_000), 70_000, capture.TransportFailure)
		c.take(letters(90_000), 70_000, capture.TransportFailure)
		c.take(broken(50_000), 0, capture.TransportFailure)
		c.want(210_000+1<<20, 0, 0, 0)
	})
}

func TestAWriteOfUnknownFateIsHeldUntilASweepHasDeletedIt(t *testing.T) {
	eachCapturing(t, func(t *testing.T, c capturing) {
		kept := c.take(letters(30_000), 0, "")
		c.blobs.Fail(blobtest.AfterPut, errInjected)
		c.take(letters(50_000), 0, capture.StorageFailure)
		sweepAssets(t, c.s, c.blobs, 0)
		c.want(80_000, 80_000, 1, 2)

		c.blobs.Fail(blobtest.BeforeDelete, errInjected)
		if err := c.Assets.Sweep(t.Context(), time.Now().Add(time.Hour)); !errors.Is(err, errInjected) {
			t.Errorf("the sweep ended with %v", err)
		}
		c.want(80_000, 80_000, 1, 2)
		c.blobs.Fail(blobtest.BeforeDelete, nil)
		for range 2 {
			sweepAssets(t, c.s, c.blobs, time.Hour)
			c.want(80_000, 30_000, 1, 1)
		}
		c.s.Get("/api/assets/" + kept.Artifact.ArtifactID + "/content").OK()
	})
}

// failingCommit fails the second database write. For a capture that reserved space once, that is its final commit.
type failingCommit struct {
	*store.Store
	lands  bool
	writes int
}

func (w *failingCommit) Write(ctx context.Context, companyID string, fn func(context.Context, *store.Tx) error) error {
	w.writes++
	if w.writes != 2 {
		return w.Store.Write(ctx, companyID, fn)
	}
	if w.lands {
		return errors.Join(w.Store.Write(ctx, companyID, fn), errInjected)
	}
	return errInjected
}

func TestACommitThatReportsFailureIsKeptOnlyIfItHappened(t *testing.T) {
	eachCapturing(t, func(_ *testing.T, c capturing) {
		c.Writer = &failingCommit{Store: c.s.Store}
		c.take(letters(30_000), 0, capture.StorageFailure)
		c.want(30_000, 0, 0, 0)
		c.Writer = &failingCommit{Store: c.s.Store, lands: true}
		kept := c.take(letters(50_000), 0, "")
		sweepAssets(c.t, c.s, c.blobs, time.Hour)
		c.want(80_000, 50_000, 1, 1)
		c.s.Get("/api/assets/" + kept.Artifact.ArtifactID + "/content").OK()
	})
}

func TestAWriterThatASweepTookForDeadCannotCommit(t *testing.T) {
	eachCapturing(t, func(t *testing.T, c capturing) {
		c.blobs.On(blobtest.BeforePut, func() error { return c.Assets.Sweep(t.Context(), time.Now().Add(time.Hour)) })
		c.take(letters(30_000), 30_000, capture.StorageFailure)
		c.want(30_000, 0, 0, 0)
	})
}

func TestTwoServersThatCaptureOneReceiptMakeOneAsset(t *testing.T) {
	eachCapturing(t, func(t *testing.T, c capturing) {
		reached, release := holdBlobs(t, c.blobs, blobtest.AfterPut)
		reply := meanwhile(func() servertest.Reply {
			return c.p.CallWithID("one", "call_api", M{
				"operationId": createProject, "body": M{"name": "Site", "description": strings.Repeat("x", 40<<10)},
			})
		})
		<-reached
		won, err := c.CaptureReceipt(t.Context(), c.actor, control.IdempotencyKey{
			Scope: control.RunScope(c.p.RunID), Key: "one",
		}, "response.json")
		if err != nil {
			t.Fatal(err)
		}
		release()
		size := (<-reply).OK().Has(M{"status": 201, "artifact": won.Artifact}).Int("byteSize")
		c.want(size, size, 1, 1)
	})
}
