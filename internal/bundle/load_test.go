package bundle

import (
	"bytes"
	"testing"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/manifest"
)

func TestARefWithAnyWrongFigureIsRefusedAndHarmsNoTree(t *testing.T) {
	f := newFixture(t)
	f.use()
	other, err := Save(t.Context(), f.store, []Input{Text("other", "")})
	must(t, err)
	for want, change := range map[string]func(*manifest.Bundle){
		"digest " + other.Digest: func(ref *manifest.Bundle) { ref.Digest = other.Digest },
		"digest " + sampleDigest: func(ref *manifest.Bundle) { ref.ManifestDigest = other.ManifestDigest },
		"fileCount 4":            func(ref *manifest.Bundle) { ref.FileCount++ },
		"totalBytes 15":          func(ref *manifest.Bundle) { ref.TotalBytes-- },
	} {
		ref := f.ref
		change(&ref)
		_, err := Load(t.Context(), f.store, ref)
		wantFault(t, err, fault.Conflict, want)
		_, err = f.Use(t.Context(), ref)
		wantFault(t, err, fault.Conflict, want)
		wantSample(t, f.path(""))
	}
}

func TestADigestThatIsAPathIsRefused(t *testing.T) {
	f := newFixture(t)
	f.ref.Digest = "../" + sampleDigest[3:]
	_, err := f.Use(t.Context(), f.ref)
	wantFault(t, err, fault.Invalid, "SHA-256")
	f.wantOnDisk()
}

func TestAManifestThatHashesRightlyButIsMadeWronglyIsRefused(t *testing.T) {
	f := newFixture(t)
	m, err := Load(t.Context(), f.store, f.ref)
	must(t, err)
	for _, swap := range [][2]string{{"SKILL.md", "../SKILL.md"}, {`"mode":365`, `"mode":2541`}, {`{"digest"`, `{ "digest"`}, {".v1", ".v2"}} {
		ref := f.ref
		ref.ManifestDigest, _, err = f.store.Add(t.Context(), bytes.NewReader(bytes.Replace(m.canonical(), []byte(swap[0]), []byte(swap[1]), 1)))
		must(t, err)
		if _, err := Load(t.Context(), f.store, ref); err == nil {
			t.Errorf("a manifest with %s was accepted", swap[1])
		}
	}
}
