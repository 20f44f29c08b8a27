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

// bundles lists the files that are served joined, in this order, under the name of the first. So a page needs one script and one
// style sheet.
var bundles = map[string][]string{
	"console.js": {
		"console.js", "values.js", "submit.js", "refusals.js", "drafts.js", "reconcile.js", "live.js", "keys.js", "board.js", "annotate.js",
	},
	"console.css": {"console.css", "feedback.css", "board.css"},
	"review.js":   {"review.js", "review-files.js", "review-comments.js", "review-editor.js", "review-decisions.js", "review-keys.js"},
}

func staticContent(name string) (content []byte, err error) {
	parts, bundled := bundles[name]
	if !bundled {
		parts = []string{name}
	}
	for _, part := range parts {
		text, err := staticFiles.ReadFile("static/" + part)
		if err != nil {
			return nil, err
		}
		content = append(content, text...)
	}
	return content, nil
}

var staticURLs sync.Map

// staticURL returns a file's URL with a hash of its content, so that a browser can cache it for ever.
func staticURL(name string) string {
	if known, found := staticURLs.Load(name); found {
		return known.(string)
	}
	content, _ := staticContent(name) // a wrong name is a 404
	address := "/static/" + name + "?" + manifest.Digest(content)[:10]
	staticURLs.Store(name, address)
	return address
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	content, err := staticContent(r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	respond(w, r, http.StatusOK, mime.TypeByExtension(path.Ext(r.PathValue("name"))), content)
}
