package bundle

import (
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/manifest"
)

// inventory is a manifest arranged by folder, with the stamps of its files on disk.
type inventory struct {
	ref      manifest.Bundle
	manifest *Manifest
	// folders lists the top folder first, and each folder before its subfolders.
	folders []*folder
	// stamps holds each file's stamp from when its hash was last verified. The slice is replaced, never modified.
	stamps atomic.Pointer[[]stamp]
}

type folder struct {
	path string
	// files maps a name to its index in the manifest.
	files   map[string]int
	folders map[string]*folder
}

func newInventory(ref manifest.Bundle, m *Manifest) *inventory {
	inv := &inventory{ref: ref, manifest: m}
	inv.stamps.Store(new(make([]stamp, len(m.Files))))
	byPath := map[string]*folder{}
	for i, file := range m.Files {
		inv.folderAt(path.Dir(file.Path), byPath).files[path.Base(file.Path)] = i
	}
	return inv
}

func (inv *inventory) folderAt(at string, byPath map[string]*folder) *folder {
	if f, known := byPath[at]; known {
		return f
	}
	f := &folder{path: at, files: map[string]int{}, folders: map[string]*folder{}}
	if at != "." {
		inv.folderAt(path.Dir(at), byPath).folders[path.Base(at)] = f
	}
	byPath[at] = f
	inv.folders = append(inv.folders, f)
	return f
}

// rememberedFiles bounds a cache's memory to some tens of megabytes.
const rememberedFiles = 10 * MaxFiles

// inventoryCache is an LRU cache of inventories. Stamps are never written to disk, where they could be tampered with along with the
// tree, so a new process hashes each tree once.
type inventoryCache struct {
	mu sync.Mutex
	// recent has the latest use last.
	recent []*inventory
	files  int
}

// lookup returns the cached inventory, or nil unless every field of ref matches.
func (m *inventoryCache) lookup(ref manifest.Bundle) *inventory {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, inv := range slices.Backward(m.recent) {
		if inv.ref == ref {
			return inv
		}
	}
	return nil
}

func (m *inventoryCache) put(inv *inventory) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(inv.ref.Digest)
	m.recent = append(m.recent, inv)
	for m.files += inv.ref.FileCount; m.files > rememberedFiles; {
		m.drop(m.recent[0].ref.Digest)
	}
}

func (m *inventoryCache) forget(digest string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(digest)
}

func (m *inventoryCache) drop(digest string) {
	if i := slices.IndexFunc(m.recent, func(inv *inventory) bool { return inv.ref.Digest == digest }); i >= 0 {
		m.files -= m.recent[i].ref.FileCount
		m.recent = slices.Delete(m.recent, i, i+1)
	}
}
