package runner

import (
	"encoding/json"
	"image"
	_ "image/gif"  // registers the format
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "golang.org/x/image/webp" // registers the format

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/stringx"
)

// The limits on the pictures of one thread. Every call of the model repeats them all, so one that a vendor refuses would end the
// thread. Each limit is the lowest of the vendors', less what base64 adds.
const (
	maxImageBytes       = 3_750_000
	maxImageSide        = 8000
	maxThreadImages     = 20
	maxThreadImageBytes = 14_000_000
)

// shownImagesFile is in the thread's folder, so it goes when the thread does.
const shownImagesFile = "images.json"

// shownImages records the pictures that a thread has been shown.
type shownImages struct {
	ThreadID string `json:"threadId"`
	// Sizes has each picture's size, by its digest.
	Sizes map[string]int64 `json:"sizes"`
}

// imagesFor returns the pictures among the inputs that the thread has not been shown, and tells the agent of those that cannot be
// shown. They count as shown once the model has answered.
func (r *run) imagesFor(t *thread) (images []provider.Image) {
	if len(r.inputs.files) == 0 {
		return nil
	}
	earlier, added := t.readShownImages(), map[string]int64{}
	room := int64(maxThreadImageBytes)
	for _, size := range earlier.Sizes {
		room -= size
	}
	var leftOut []string
	for _, input := range r.inputs.files {
		if earlier.Sizes[input.SHA256] > 0 || added[input.SHA256] > 0 {
			continue
		}
		file := filepath.Join(r.inputs.dir, input.Path)
		format, config := imageHeader(file)
		switch {
		case format == "":
		case input.Size > min(maxImageBytes, room) || len(earlier.Sizes)+len(added) >= maxThreadImages ||
			max(config.Width, config.Height) > maxImageSide || min(config.Width, config.Height) == 0 || !isWholeImage(file):
			leftOut = append(leftOut, input.Path)
		default:
			images = append(images, provider.Image{Path: file, MediaType: "image/" + format})
			added[input.SHA256] = input.Size
			room -= input.Size
		}
	}
	if len(leftOut) > 0 {
		note := "These pictures are too large, too many or damaged, so you have them only as files:\n\n" +
			stringx.Fence(strings.Join(leftOut, "\n"))
		if !slices.Contains(r.notes, note) {
			r.notes = append(r.notes, note)
			r.status("too large, too many or damaged to be shown to the model as pictures: " + strings.Join(leftOut, ", "))
		}
	}
	r.inputs.recordImages = func() { t.recordShownImages(earlier, added) }
	return images
}

// imageHeader returns a picture's format and dimensions. The format is empty for any other file, whatever its name says.
func imageHeader(path string) (format string, config image.Config) {
	file, err := os.Open(path)
	if err != nil {
		return "", config
	}
	defer file.Close()
	if config, format, err = image.DecodeConfig(file); err != nil || !slices.Contains([]string{"png", "jpeg", "gif", "webp"}, format) {
		return "", config
	}
	return format, config
}

func isWholeImage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, _, err = image.Decode(file)
	return err == nil
}

// readShownImages returns the record of the thread that is being resumed. Without one, every picture is shown.
func (t *thread) readShownImages() (shown shownImages) {
	data, err := os.ReadFile(filepath.Join(t.dir, shownImagesFile))
	if err != nil || json.Unmarshal(data, &shown) != nil || shown.ThreadID != t.resume.ID {
		return shownImages{}
	}
	return shown
}

func (t *thread) recordShownImages(earlier shownImages, added map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.answered.Load() || t.saved.ID == "" || len(added) == 0 {
		return
	}
	if t.saved.ID == earlier.ThreadID {
		maps.Copy(added, earlier.Sizes)
	}
	record := jsonx.Bytes(shownImages{ThreadID: t.saved.ID, Sizes: added})
	if err := os.WriteFile(filepath.Join(t.dir, shownImagesFile), record, 0o600); err != nil {
		t.run.log.Warn("could not record the pictures that the agent was shown", "error", err)
	}
}
