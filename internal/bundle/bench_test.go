package bundle_test

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/blob"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
)

// corpus is 32 MiB of files, twenty to a folder, both as a plain tree and in a disk blob store.
type corpus struct {
	plain   string
	content *blob.Content
	ref     manifest.Bundle
}

func eachSize(b *testing.B, bench func(*testing.B, corpus)) {
	for _, files := range []int{2_000, 10_000} {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) { bench(b, newCorpus(b, files)) })
	}
}

func newCorpus(b *testing.B, files int) corpus {
	c := corpus{plain: b.TempDir()}
	random := rand.NewChaCha8([32]byte{})
	data := make([]byte, 32<<20/files)
	for i := range files {
		path := filepath.Join(c.plain, fmt.Sprintf("part%d/folder%d/file%d.md", i/200, i/20, i))
		_, _ = random.Read(data)
		check(b, os.MkdirAll(filepath.Dir(path), 0o755))
		check(b, os.WriteFile(path, data, 0o644))
	}
	disk, err := blob.NewDisk(b.TempDir())
	check(b, err)
	root, err := os.OpenRoot(c.plain)
	check(b, err)
	defer root.Close()
	inputs, err := bundle.ReadDir(root)
	check(b, err)
	c.content = blob.NewContent(disk)
	c.ref, err = bundle.Save(b.Context(), c.content, inputs)
	check(b, err)
	return c
}

func (c corpus) use(b *testing.B, cache *bundle.Cache) {
	tree, err := cache.Use(b.Context(), c.ref)
	check(b, err)
	tree.Release()
}

func (c corpus) newCache(b *testing.B) *bundle.Cache {
	cache, err := bundle.NewCache(testenv.TempDir(b), c.content)
	check(b, err)
	return cache
}

// BenchmarkFirstBuild should stay within 1.5 times a plain copy.
func BenchmarkFirstBuild(b *testing.B) {
	eachSize(b, func(b *testing.B, c corpus) {
		compare(b, func() { c.use(b, c.newCache(b)) }, func() { check(b, copyTree(c.plain, b.TempDir())) })
	})
}

// BenchmarkReuse should stay within 1.5 times a walk with lstat.
func BenchmarkReuse(b *testing.B) {
	eachSize(b, func(b *testing.B, c corpus) {
		cache := c.newCache(b)
		c.use(b, cache)
		compare(b, func() { c.use(b, cache) }, func() {
			check(b, filepath.WalkDir(c.plain, func(_ string, entry fs.DirEntry, err error) error {
				if err == nil {
					_, err = entry.Info()
				}
				return err
			}))
		})
	})
}

// compare runs subject and floor (the baseline) alternately, so that both see the same machine load, and reports their medians.
func compare(b *testing.B, subject, floor func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, run := range []func(){subject, floor} {
			start := time.Now()
			run()
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(all []time.Duration) float64 {
		slices.Sort(all)
		return float64(all[len(all)/2]) / float64(time.Millisecond)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times[0]), "ms")
	b.ReportMetric(median(times[1]), "floor-ms")
	b.ReportMetric(median(times[0])/median(times[1]), "x-floor")
}

// copyTree lets the kernel move the bytes, as cp does.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + path[len(from):]
		if entry.IsDir() {
			return os.MkdirAll(target, 0o755)
		}
		source, err := os.Open(path)
		if err != nil {
			return err
		}
		defer source.Close()
		copied, err := os.Create(target)
		if err != nil {
			return err
		}
		defer copied.Close()
		_, err = io.Copy(copied, source)
		return err
	})
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
