package console

import (
	"embed"
	"mime"
	"net/http"
	"path"
	"sync"

	"github.com/belay/belay/internal/manifest"
)

//go:embed static
var staticFiles embed.FS

var staticURLs sync.Map

// staticURL returns a file's URL with a hash of its content, so that a browser can cache it for ever.
func staticURL(name string) string {
	if known, found := staticURLs.Load(name); found {
		return known.(string)
	}
	content, _ := staticFiles.ReadFile("static/" + name) // a wrong name is a 404
	address := "/static/" + name + "?" + manifest.Digest(content)[:10]
	staticURLs.Store(name, address)
	return address
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	content, err := staticFiles.ReadFile("static/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	respond(w, r, http.StatusOK, mime.TypeByExtension(path.Ext(r.PathValue("name"))), content)
}
