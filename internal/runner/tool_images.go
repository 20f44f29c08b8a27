package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/runner/provider"
	"github.com/belay/belay/internal/wire"
)

// maxToolImages is how many stored pictures of one result are fetched.
const maxToolImages = 8

// imageBlock is an MCP content block with a picture.
type imageBlock struct {
	Type     string `json:"type"`
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

// storedContent is how a result refers to content that the server has stored in its place.
type storedContent struct {
	Artifact struct {
		ID          string `json:"artifactId"`
		ContentType string `json:"contentType"`
		Size        int64  `json:"byteSize"`
	} `json:"artifact"`
}

// storedImages returns a block for each picture that a result refers to. One that cannot be shown stays a reference.
func (r *run) storedImages(ctx context.Context, result json.RawMessage) (blocks []json.RawMessage) {
	if !bytes.Contains(result, []byte("image/")) {
		return nil
	}
	var outer struct {
		storedContent
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	_ = json.Unmarshal(result, &outer) // a result of another shape refers to nothing
	references := []storedContent{outer.storedContent}
	for _, block := range outer.Content {
		var inner storedContent
		if json.Unmarshal([]byte(block.Text), &inner) == nil && !slices.Contains(references, inner) {
			references = append(references, inner)
		}
	}
	for _, reference := range references {
		stored := reference.Artifact
		if !strings.HasPrefix(stored.ContentType, "image/") || stored.Size > maxImageBytes || len(blocks) == maxToolImages {
			continue
		}
		from := &fetcher{ctx: ctx, hub: r.hub, next: wire.Fetch{Lease: r.start.Lease, Captured: stored.ID}}
		data, err := io.ReadAll(io.LimitReader(from, maxImageBytes))
		if mediaType, sound := soundImage(data); err == nil && sound {
			blocks = append(blocks, jsonx.Bytes(imageBlock{"image", mediaType, data}))
		}
	}
	return blocks
}

// soundImage returns a picture's media type, and whether the vendors take it. One that they refuse would end the thread.
func soundImage(data []byte) (mediaType string, sound bool) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || max(config.Width, config.Height) > maxImageSide || min(config.Width, config.Height) == 0 {
		return "", false
	}
	_, _, err = image.Decode(bytes.NewReader(data))
	return "image/" + format, err == nil
}

// imagesAmong returns the pictures among MCP content blocks.
func imagesAmong(blocks []json.RawMessage) (images []provider.Image) {
	for _, raw := range blocks {
		var block imageBlock
		if json.Unmarshal(raw, &block) != nil || block.Type != "image" {
			continue
		}
		if mediaType, sound := soundImage(block.Data); sound {
			images = append(images, provider.Image{Data: block.Data, MediaType: mediaType})
		}
	}
	return images
}
