package bundle

import (
	"bytes"
	"encoding/json"
	"path"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

func FuzzAManifestIsReadOnlyInItsOneFormAndStaysInItsFolder(f *testing.F) {
	for _, paths := range [][]string{{"SKILL.md", "a&b/é.txt", "q\"\n\x01"}, {"a/b", "a.b", `c\d`}} {
		var files []File
		for _, name := range paths {
			files = append(files, File{Mode: ModeFile, Path: name, SHA256: sampleDigest, Size: 6})
		}
		m, err := NewManifest(files)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(m.canonical())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The reference agrees with the data as far as it can, so that the digests do not hide the other checks.
		var stored Manifest
		_ = json.Unmarshal(data, &stored)
		var ref manifest.Bundle
		want, err := NewManifest(stored.Files)
		if err == nil {
			checkManifest(t, want)
			ref = want.Ref()
		}
		ref.ManifestDigest = manifest.Digest(data)
		switch _, err := parseManifest(data, ref); {
		case (err == nil) != (want != nil && bytes.Equal(data, want.canonical())):
			t.Errorf("the files are %+v, and the error is %v", stored.Files, err)
		case err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.TooLarge):
			t.Errorf("a bad manifest is reported as %s: %v", fault.From(err).Code, err)
		}
	})
}

func FuzzABundlesPathsNeverCollide(f *testing.F) {
	f.Add("a/b|a/c|é|q\"\n\x01")
	f.Add("a/b|A/c")
	f.Add("a|a/b")
	f.Add(`é|e` + "\u0301" + `|c:\d|../e`)
	f.Fuzz(func(t *testing.T, paths string) {
		var files []File
		for name := range strings.SplitSeq(paths, "|") {
			files = append(files, File{Mode: ModeExecutable, Path: name, SHA256: sampleDigest})
		}
		if m, err := NewManifest(files); err == nil {
			checkManifest(t, m)
		}
	})
}

func checkManifest(t *testing.T, m *Manifest) {
	t.Helper()
	if general, err := manifest.Canonical(m); err != nil || !bytes.Equal(general, m.canonical()) {
		t.Errorf("it is written as %s, and by the general encoder as %s: %v", m.canonical(), general, err)
	}
	if read, err := parseManifest(m.canonical(), m.Ref()); err != nil || !reflect.DeepEqual(read, m) {
		t.Errorf("%+v is read as %+v: %v", m, read, err)
	}
	for i, file := range m.Files {
		if !filepath.IsLocal(file.Path) || path.Clean(file.Path) != file.Path || strings.ContainsAny(file.Path, "\\\x00") {
			t.Errorf("it has the path %q", file.Path)
		}
		if found, _ := FileAt(m.Files, file.Path); found != file {
			t.Errorf("%q is not found", file.Path)
		}
		for _, other := range m.Files[:i] {
			a, b := strings.Split(file.Path, "/"), strings.Split(other.Path, "/")
			for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
				a, b = a[1:], b[1:]
			}
			if len(a) == 0 || len(b) == 0 || strings.EqualFold(a[0], b[0]) {
				t.Errorf("it has both %q and %q", file.Path, other.Path)
			}
		}
	}
}
