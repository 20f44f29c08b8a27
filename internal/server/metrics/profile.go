package metrics

import (
	"net/http"
	"net/http/pprof"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/server/api"
)

// ProfilePath is the path prefix of the pprof profiles. The profile's name follows it.
const ProfilePath = "/debug/pprof/"

// ServeProfile serves pprof profiles. Only the operator may ask, since profiling slows the server down.
func (m *Metrics) ServeProfile(w http.ResponseWriter, r *http.Request) {
	switch name := strings.TrimPrefix(r.URL.Path, ProfilePath); {
	case !m.isOperator(r):
		api.WriteError(w, fault.New(fault.Unauthorized, "send the operator's token as Authorization: Bearer TOKEN"))
	case name == "profile":
		pprof.Profile(w, r)
	default:
		pprof.Handler(name).ServeHTTP(w, r)
	}
}
