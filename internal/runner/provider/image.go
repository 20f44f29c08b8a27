package provider

import (
	"encoding/base64"
	"fmt"
	"os"
)

// Image is a picture for the model.
type Image struct {
	// Path is a file that the agent can read and cannot change. A tool's picture has Data instead.
	Path string
	Data []byte
	// MediaType is image/png, image/jpeg, image/gif or image/webp.
	MediaType string
}

// Base64 returns the picture's data in that encoding.
func (i Image) Base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

// TakeImages returns the run's pictures with their data, and none when it is called again.
func (r *Run) TakeImages() (images []Image, err error) {
	images, r.Images = r.Images, nil
	for i := range images {
		if images[i].Data, err = os.ReadFile(images[i].Path); err != nil {
			return nil, fmt.Errorf("read a picture for the model: %w", err)
		}
	}
	return images, nil
}
