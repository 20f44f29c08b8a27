package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/control/dependents"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/server/api"
)

// send passes a form's request to the API.
func (c *Console) send(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	method := r.PathValue("method")
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method) {
		api.WriteError(w, fault.New(fault.Invalid, "a form can only change things"))
		return
	}
	relayed := r.Clone(control.WithActor(r.Context(), actor))
	relayed.Method = method
	relayed.URL.Path, relayed.URL.RawPath = strings.TrimPrefix(r.URL.Path, "/send/"+method), strings.TrimPrefix(r.URL.RawPath, "/send/"+method)
	c.API.ServeHTTP(w, relayed)
}

// download serves an asset through the API, whose headers keep a browser from rendering it.
func (c *Console) download(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	relayed := r.Clone(control.WithActor(r.Context(), actor))
	relayed.URL.Path, relayed.URL.RawPath = route.GetAssetContent.At(r.PathValue("assetId")).Path, ""
	relayed.URL.RawQuery = ""
	c.API.ServeHTTP(w, relayed)
}

// dependents answers with a sentence for each thing that depends on an entity, for the confirmation of its deletion.
func (c *Console) dependents(w http.ResponseWriter, r *http.Request, actor control.Actor) {
	v := c.visit(r, actor)
	sentences := []string{}
	for _, d := range get(v, route.ListDependents.Where(dependents.Query{ID: r.PathValue("id")}).At(r.PathValue("companyId"))) {
		sentences = append(sentences, visible(d.InWords())+".")
	}
	if v.err != nil {
		api.WriteError(w, c.failure(r, v.err))
		return
	}
	writeJSON(w, sentences)
}
