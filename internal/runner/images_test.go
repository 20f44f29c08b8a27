package runner

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/mask"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

func TestAThreadIsShownEachSoundPictureOnce(t *testing.T) {
	r := &run{log: slog.Default(), masker: mask.New(), inputs: inputs{dir: t.TempDir()}}
	r.events = newRecorder(r.masker, newOutbox(nil))
	add := func(name string, content []byte) {
		if err := os.WriteFile(filepath.Join(r.inputs.dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		r.inputs.files = append(r.inputs.files, wire.Input{Path: name, Size: int64(len(content)), SHA256: manifest.Digest(content)})
	}
	picture := func(width int) []byte {
		var encoded bytes.Buffer
		if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
			t.Fatal(err)
		}
		return encoded.Bytes()
	}
	dir := t.TempDir()
	// shows runs one run on the thread, and returns the names of its pictures.
	shows := func(resumed string, answered bool) (names []string) {
		on := &thread{run: r, dir: dir, resume: provider.Thread{ID: resumed}, saved: provider.Thread{ID: "thread"}}
		for _, shown := range r.imagesFor(on) {
			names = append(names, filepath.Base(shown.Path)+" "+shown.MediaType)
		}
		on.answered.Store(answered)
		r.inputs.recordImages()
		return names
	}
	want := func(got []string, names ...string) {
		t.Helper()
		if !slices.Equal(got, names) {
			t.Errorf("shown %q, want %q", got, names)
		}
	}
	add("first.jpg", picture(1))
	add("copy.png", picture(1))
	add("text.png", []byte("no picture"))
	add("cut.png", picture(2)[:40])
	add("wide.png", picture(maxImageSide+1))
	want(shows("", false), "first.jpg image/png")
	want(shows("thread", true), "first.jpg image/png")
	if len(r.notes) != 1 || !strings.Contains(r.notes[0], "cut.png\nwide.png") {
		t.Errorf("the agent is told %q", r.notes)
	}
	add("second.png", picture(3))
	want(shows("thread", true), "second.png image/png")
	want(shows("thread", true))
	for i := range maxThreadImages {
		add(fmt.Sprint(i, ".png"), picture(10+i))
	}
	if more, anew := len(shows("thread", true)), len(shows("", true)); more != maxThreadImages-2 || anew != maxThreadImages {
		t.Errorf("the thread is shown %d more, and a new one %d", more, anew)
	}
}
