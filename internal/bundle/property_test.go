package bundle

import (
	"bytes"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

func TestACleanPathStaysInsideAndIsStable(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "B", "é", ".", "..", "/", `\`, ":", " ", "\x00", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		given := strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), "")
		clean, err := CleanPath(given)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("%q is refused with %v", given, err)
			}
			return
		}
		if !filepath.IsLocal(clean) || path.Clean(clean) != clean || clean == "." || strings.ContainsAny(clean, "\\\x00") {
			t.Fatalf("%q gives %q", given, clean)
		}
		if again, err := CleanPath(clean); err != nil || again != clean {
			t.Fatalf("%q gives %q, then %q (%v)", given, clean, again, err)
		}
	})
}

// anyFiles generates valid files whose names contain characters that JSON encoders escape differently.
func anyFiles(t *rapid.T) []File {
	letter := rapid.OneOf(rapid.Int32Range(1, 0x7f), rapid.SampledFrom([]rune("\"<&\u2028\uFFFD\uFF5E\U0001F9D7")), rapid.Rune()).
		Filter(func(r rune) bool { return r != 0 && r != '/' && r != '\\' })
	files := make([]File, rapid.IntRange(1, 8).Draw(t, "count"))
	for i := range files {
		files[i] = File{
			Mode: rapid.SampledFrom([]uint32{ModeFile, ModeExecutable}).Draw(t, "mode"),
			Path: fmt.Sprintf("%s%s-%d",
				rapid.SampledFrom([]string{"", "a/", "a/b/"}).Draw(t, "folder"), rapid.StringOfN(letter, 0, 8, -1).Draw(t, "name"), i),
			SHA256: manifest.Digest([]byte{rapid.Byte().Draw(t, "content")}),
			Size:   rapid.Int64Range(0, 1<<20).Draw(t, "size"),
		}
	}
	return files
}

func refOf(t *rapid.T, files []File) (*Manifest, manifest.Bundle) {
	m, err := NewManifest(files)
	if err != nil {
		t.Fatal(err)
	}
	return m, m.Ref()
}

func TestAManifestIsCanonicalJSONAndReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, ref := refOf(t, anyFiles(t))
		if want, err := manifest.Canonical(m); err != nil || !bytes.Equal(m.canonical(), want) {
			t.Fatalf("got\n%s\nwant\n%s (%v)", m.canonical(), want, err)
		}
		if want, err := manifest.DigestOf(m.Files); err != nil || m.Digest != want {
			t.Fatalf("digest %s, want %s (%v)", m.Digest, want, err)
		}
		if back, err := parseManifest(m.canonical(), ref); err != nil || !slices.Equal(back.Files, m.Files) {
			t.Fatalf("does not read back: %v", err)
		}
	})
}

func TestADigestIgnoresOrderAndCoversEveryField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := anyFiles(t)
		_, ref := refOf(t, files)
		if _, shuffled := refOf(t, rapid.Permutation(files).Draw(t, "order")); shuffled != ref {
			t.Fatal("the order changed the digest")
		}
		for i, change := range []func(*File){
			func(f *File) { f.Mode ^= ModeFile ^ ModeExecutable },
			func(f *File) { f.Path += "x" },
			func(f *File) { f.SHA256 = sampleDigest },
			func(f *File) { f.Size++ },
		} {
			changed := slices.Clone(files)
			change(&changed[0])
			if _, other := refOf(t, changed); other.Digest == ref.Digest {
				t.Fatalf("change %d kept the digest", i)
			}
		}
	})
}
