package console

import (
	"crypto/subtle"
	"net/http"
	"strings"
)

// A browser sends a cookie to every port of a host, including a server that an agent runs, so the session cookie alone opens
// nothing. Each request must also have a proof that only the console's own origin can know.
const (
	// proofHeader carries the proof that the page's script receives at sign-in, and keeps in the origin's storage.
	proofHeader = "Belay-Proof"
	// proofParameter carries the proof for one path, for the streams and downloads that a browser requests with no header.
	proofParameter = "proof"
)

func (c *Console) proof(session string) string { return c.Sign([]byte("console proof\n" + session)) }

func (c *Console) pathProof(session, path string) string {
	return c.Sign([]byte("console path\n" + session + "\n" + path))
}

func (c *Console) hasProofHeader(r *http.Request) bool {
	return sameProof(r.Header.Get(proofHeader), c.proof(c.session(r)))
}

func (c *Console) hasProofInURL(r *http.Request) bool {
	return sameProof(r.URL.Query().Get(proofParameter), c.pathProof(c.session(r), r.URL.Path))
}

func sameProof(given, want string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}

// withProof returns the URL of a stream or a download for this person's session.
func (v *visit) withProof(path string) string {
	var session string
	// On a server that trusts its machine, a page can be had with an unproven cookie. It must not yield that session's proofs.
	if v.console.hasProofHeader(v.Request) {
		session = v.console.session(v.Request)
	}
	return path + escaped("?"+proofParameter+"=%s", v.console.pathProof(session, path))
}

// loadingFirst wraps a page's handler. A browser that follows a link cannot send proofHeader, so it gets a page with no
// content, whose script requests the same address again with the proof.
func (c *Console) loadingFirst(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		navigating := r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
		if navigating && c.session(r) != "" && r.Header.Get(proofHeader) == "" {
			c.render(w, r, http.StatusOK, loadingView())
			return
		}
		next(w, r)
	}
}
