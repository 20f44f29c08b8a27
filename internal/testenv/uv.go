package testenv

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// UV is the path of the project's uv.
func UV(t testing.TB) string {
	t.Helper()
	Slow(t)
	path, err := filepath.EvalSymlinks(filepath.Join(moduleRoot(), ".tools", "bin", "uv"))
	if err != nil {
		missing(t, "uv is not installed: run `.ci/install uv` (it needs micromamba)")
	}
	return path
}

// PythonIndex is a package index on loopback, which serves the wheels that a test builds.
type PythonIndex struct {
	t   testing.TB
	url string

	mu sync.Mutex
	// served maps a URL's path to its body.
	served map[string][]byte
}

// NewPythonIndex serves an empty index until the test ends.
func NewPythonIndex(t testing.TB) *PythonIndex {
	index := &PythonIndex{t: t, served: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		index.mu.Lock()
		defer index.mu.Unlock()
		body, found := index.served[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/") {
			w.Header().Set("Content-Type", "text/html")
		}
		_, _ = w.Write(body) // fails only if uv has gone
	}))
	t.Cleanup(server.Close)
	index.url = server.URL
	return index
}

// Env points uv at the index alone, with no cache and none of the machine's settings.
func (x *PythonIndex) Env() []string {
	return []string{"UV_DEFAULT_INDEX=" + x.url + "/simple", "UV_NO_CACHE=1", "UV_NO_CONFIG=1"}
}

// Wheel is a pure Python package.
type Wheel struct {
	Name, Version string
	Requires      []string
	// Programs are lines of the form NAME = MODULE:FUNCTION.
	Programs []string
	Files    map[string]string
}

// Publish builds a wheel and lists it. If that version is listed already, only its bytes are replaced, and not its listed hash.
func (x *PythonIndex) Publish(w Wheel) {
	x.t.Helper()
	stem := strings.ReplaceAll(w.Name, "-", "_") + "-" + w.Version
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\nSummary: About %[1]s\n", w.Name, w.Version)
	for _, requirement := range w.Requires {
		metadata += "Requires-Dist: " + requirement + "\n"
	}
	files := map[string]string{
		stem + ".dist-info/METADATA":         metadata,
		stem + ".dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		stem + ".dist-info/entry_points.txt": "[console_scripts]\n" + strings.Join(w.Programs, "\n") + "\n",
		stem + ".dist-info/RECORD":           "",
	}
	maps.Copy(files, w.Files)
	names := slices.Sorted(maps.Keys(files))
	files[stem+".dist-info/RECORD"] = strings.Join(names, ",,\n") + ",,\n"
	var built bytes.Buffer
	archive := zip.NewWriter(&built)
	for _, name := range names {
		file, err := archive.Create(name)
		if err == nil {
			_, err = file.Write([]byte(files[name]))
		}
		if err != nil {
			x.t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		x.t.Fatal(err)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	file, page := stem+"-py3-none-any.whl", "/simple/"+w.Name+"/"
	if x.served["/"+file] == nil {
		x.served[page] = fmt.Appendf(x.served[page], `<a href="/%s#sha256=%x">%[1]s</a>`, file, sha256.Sum256(built.Bytes()))
	}
	x.served["/"+file] = built.Bytes()
}
