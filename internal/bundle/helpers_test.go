package bundle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/testenv"
)

// memoryStore is a Sink and a Source that counts its reads.
type memoryStore struct {
	blobs sync.Map
	opens atomic.Int64
}

func (s *memoryStore) Add(_ context.Context, r io.Reader) (string, int64, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return "", 0, err
	}
	digest := manifest.Digest(data)
	s.blobs.Store(digest, data)
	return digest, int64(len(data)), nil
}

func (s *memoryStore) Open(_ context.Context, digest string) (io.ReadCloser, error) {
	s.opens.Add(1)
	data, ok := s.blobs.Load(digest)
	if !ok {
		return nil, errors.New("no such blob")
	}
	return io.NopCloser(bytes.NewReader(data.([]byte))), nil
}

// sample is the example tree from the bundle format's specification, which also gives its digest.
func sample() []Input {
	script := Text("scripts/run.sh", "#!/bin/sh\n")
	script.Executable = true
	return []Input{Text("SKILL.md", "hello\n"), Text("a&b/é.txt", ""), script}
}

const sampleDigest = "6cfa9715151f819de23128a8a5682082cedb0850629fb0432d54b3eae1579f5e"

// fixture is a cache whose source holds the sample.
type fixture struct {
	*Cache
	t     *testing.T
	store *memoryStore
	ref   manifest.Bundle
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	return fixtureIn(t, filepath.Join(testenv.TempDir(t), "bundles"))
}

func fixtureIn(t *testing.T, dir string) *fixture {
	t.Helper()
	f := &fixture{t: t, store: &memoryStore{}}
	var err error
	f.ref, err = Save(t.Context(), f.store, sample())
	must(t, err)
	f.Cache, err = NewCache(dir, f.store)
	must(t, err)
	return f
}

// use acquires the sample tree from the cache, checks its content, and releases it.
func (f *fixture) use() {
	f.t.Helper()
	tree, err := f.Use(f.t.Context(), f.ref)
	if err != nil {
		f.t.Errorf("Use: %v", err)
		return
	}
	defer tree.Release()
	wantSample(f.t, tree.Dir)
}

func (f *fixture) path(name string) string { return filepath.Join(f.treeDir(sampleDigest), name) }

// wantSample checks a tree with none of the code under test.
func wantSample(t *testing.T, dir string) {
	t.Helper()
	want := map[string]string{
		"":                "dr-xr-xr-x ",
		"/SKILL.md":       "-r--r--r-- hello\n",
		"/a&b":            "dr-xr-xr-x ",
		"/a&b/é.txt":      "-r--r--r-- ",
		"/scripts":        "dr-xr-xr-x ",
		"/scripts/run.sh": "-r-xr-xr-x #!/bin/sh\n",
	}
	got := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		got[strings.TrimPrefix(path, dir)] = info.Mode().String() + " " + string(data)
		return err
	})
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("tree (-want +got; %v):\n%s", err, diff)
	}
}

// wantOnDisk checks the names in the cache and in its state folder, with the digest left out.
func (f *fixture) wantOnDisk(want ...string) {
	f.t.Helper()
	var got []string
	for _, dir := range []string{f.dir, f.stateDir()} {
		entries, err := os.ReadDir(dir)
		must(f.t, err)
		for _, entry := range entries {
			if entry.Name() != stateName {
				got = append(got, strings.Replace(entry.Name(), sampleDigest, "D", 1))
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Errorf("on disk (-want +got):\n%s", diff)
	}
}

func (f *fixture) wantOneTidyTree() {
	f.t.Helper()
	f.wantOnDisk("D", "D.build", "D.json", "D.use")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t *testing.T, err error, code fault.Code, phrases ...string) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got %v, want the code %s", err, code)
	}
	for _, phrase := range phrases {
		if !strings.Contains(fault.From(err).Message, phrase) {
			t.Errorf("%q lacks %q", err, phrase)
		}
	}
}
