package source_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/source"
)

// entry is a file with its text, a link with its target, or a folder.
type entry struct {
	name, text string
	mode       fs.FileMode
}

func file(name, text string) entry { return entry{name, text, 0o644} }

func link(name, target string) entry { return entry{name, target, fs.ModeSymlink | 0o777} }

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func zipOf(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		header.SetMode(e.mode)
		w, err := archive.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(w, e.text)
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func tarOf(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: int64(e.mode.Perm())}
		switch e.mode.Type() {
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.text
		case fs.ModeIrregular:
			header.Typeflag, header.Linkname = tar.TypeLink, e.text
		case fs.ModeNamedPipe:
			header.Typeflag = tar.TypeFifo
		default:
			header.Size = int64(len(e.text))
		}
		must(t, archive.WriteHeader(header))
		_, err := io.WriteString(archive, e.text[:header.Size])
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func gzipOf(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, err)
	must(t, w.Close())
	return out.Bytes()
}

// contents maps each file to its text, with a star added if it is executable. An entry that cannot be used maps to "!" and
// the reason.
func contents(t testing.TB, tree *source.Tree) (map[string]string, error) {
	defer tree.Close()
	listing, err := tree.List(t.Context(), ".")
	found := map[string]string{}
	for _, f := range listing.Files {
		r, err := f.Open()
		must(t, err)
		data, err := io.ReadAll(r)
		must(t, err)
		must(t, r.Close())
		if clean, err := bundle.CleanPath(f.Path); err != nil || clean != f.Path || int64(len(data)) != f.Size {
			t.Fatalf("%q is listed with %d bytes and has %d: %v", f.Path, f.Size, len(data), err)
		}
		found[f.Path] = string(data)
		if f.Executable {
			found[f.Path] += "*"
		}
	}
	for _, flaw := range listing.Flaws {
		found[flaw.Path] = "!" + flaw.Cause
	}
	return found, err
}

func unpack(t testing.TB, archive []byte) (map[string]string, error) {
	tree, err := source.OpenArchive(t.Context(), bytes.NewReader(archive), int64(len(archive)), "")
	if err != nil {
		return nil, err
	}
	return contents(t, tree)
}

// wantContents compares a result of contents with want. There, "!" and some words match an unusable entry whose reason
// contains them.
func wantContents(t *testing.T, got map[string]string, err error, want map[string]string) {
	t.Helper()
	if err != nil || !maps.EqualFunc(got, want, func(got, want string) bool {
		words, flawed := strings.CutPrefix(want, "!")
		return got == want || flawed && strings.HasPrefix(got, "!") && strings.Contains(got, words)
	}) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestArchivesAreReadAsTheirToolsWriteThem(t *testing.T) {
	plain := []entry{
		file("./top/a.md", "old"), file("./top/a.md", "A"), {"./top/run", "R", 0o755}, file("./top/.git/HEAD", "ref"), file("./._top", "fork"),
	}
	for name, c := range map[string]struct {
		archive []byte
		want    map[string]string
	}{
		"zip":           {zipOf(t, plain...), map[string]string{"a.md": "A", "run": "R*"}},
		"tar.gz":        {gzipOf(t, tarOf(t, plain...)), map[string]string{"a.md": "A", "run": "R*"}},
		"padded tar.gz": {append(gzipOf(t, tarOf(t, plain...)), make([]byte, 512)...), map[string]string{"a.md": "A", "run": "R*"}},
		"Windows zip": {
			zipOf(t, file(`top\`, ""), file(`top\docs\`, ""), file("top\\docs\\caf\x82.md", "C")), map[string]string{"docs/café.md": "C"},
		},
		"hard link and pipe": {
			gzipOf(t, tarOf(t, file("a", "A"), entry{"b", "a", fs.ModeIrregular}, entry{"p", "", fs.ModeNamedPipe})),
			map[string]string{"a": "A", "b": "A", "p": "!pipe"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := unpack(t, c.archive)
			wantContents(t, got, err, c.want)
		})
	}
}

func TestBadArchivesAreRefusedWithTheirCause(t *testing.T) {
	whole := gzipOf(t, tarOf(t, file("a", strings.Repeat("text ", 1000))))
	many := make([]entry, source.MaxEntries+1)
	for i := range many {
		many[i] = entry{fmt.Sprintf("%d/", i), "", fs.ModeDir}
	}
	// Only the header is there, so this is refused before any content is read.
	var huge bytes.Buffer
	must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: source.MaxUnpackedBytes + 1}))
	for name, c := range map[string]struct {
		archive []byte
		code    fault.Code
		cause   string
	}{
		"empty":             {nil, fault.Invalid, "neither a zip nor a tar.gz"},
		"cut short":         {whole[:len(whole)-6], fault.Invalid, "cut short"},
		"a changed byte":    {bytes.Replace(zipOf(t, file("a", "text")), []byte("text"), []byte("tent"), 1), fault.Invalid, "damaged"},
		"upward":            {gzipOf(t, tarOf(t, file("a/../../b", ""))), fault.Invalid, `".." segment`},
		"absolute":          {zipOf(t, file("/b", "")), fault.Invalid, "absolute"},
		"through a link":    {gzipOf(t, tarOf(t, link("a", ".."), file("a/b", ""))), fault.Invalid, "both as a folder"},
		"hard link upward":  {gzipOf(t, tarOf(t, entry{"a", "../b", fs.ModeIrregular})), fault.Invalid, `".." segment`},
		"too many in a zip": {zipOf(t, many...), fault.TooLarge, "50,000 entries"},
		"too many in a tar": {gzipOf(t, tarOf(t, many...)), fault.TooLarge, "50,000 entries"},
		"too large":         {gzipOf(t, huge.Bytes()), fault.TooLarge, "512 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := unpack(t, c.archive); !fault.Is(err, c.code) || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %s with %q", err, c.code, c.cause)
			}
		})
	}
	if _, err := source.OpenArchive(t.Context(), nil, source.MaxPackedBytes+1, ""); !fault.Is(err, fault.TooLarge) {
		t.Errorf("an archive past the packed limit gave %v", err)
	}
}

func fuzzSeeds() [][]entry {
	return [][]entry{
		{file("top/SKILL.md", "text"), link("top/a/b", "../SKILL.md"), link("top/c", "a")},
		{link("a", "b"), link("b", "a"), file(`d\e`, ""), file("__MACOSX/x", "")},
		{file("../a", "")},
	}
}

func wantFilesOrRefusal(t *testing.T, archive []byte) {
	if _, err := unpack(t, archive); err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.TooLarge) {
		t.Fatalf("the refusal %q is not worded for the caller", err)
	}
}

func FuzzZip(f *testing.F) {
	for _, entries := range fuzzSeeds() {
		f.Add(zipOf(f, entries...))
	}
	f.Fuzz(wantFilesOrRefusal)
}

func FuzzTar(f *testing.F) {
	for _, entries := range fuzzSeeds() {
		f.Add(tarOf(f, entries...))
	}
	f.Fuzz(func(t *testing.T, archive []byte) { wantFilesOrRefusal(t, gzipOf(t, archive)) })
}
