package console

import (
	"encoding/json"
	"net/http"
	"path"

	"github.com/belay/belay/internal/route"
)

// apiAnswer is the JSON that a page has read from a path of the API.
type apiAnswer struct {
	path string
	body []byte
}

// seenEntities keeps what a page has read. A form's precondition comes from the very answer that filled the form in, since a
// second read could hold a change that the page does not show.
type seenEntities struct {
	// unindexed waits until a form needs a version, which most pages never do.
	unindexed []apiAnswer
	// whole has each first answer by its path and by its id. listed has the items of lists by id, which lack their long texts.
	whole, listed map[string][]byte
}

func (s *seenEntities) add(path string, body []byte) {
	s.unindexed = append(s.unindexed, apiAnswer{path, body})
}

// at returns the entity at an API path, or nil if the page has not read it.
func (s *seenEntities) at(apiPath string) []byte {
	if s.whole == nil {
		s.whole, s.listed = map[string][]byte{}, map[string][]byte{}
	}
	for _, read := range s.unindexed {
		keepFirst(s.whole, read.path, read.body)
		keepFirst(s.whole, idIn(read.body), read.body)
		var items []json.RawMessage
		_ = json.Unmarshal(read.body, &items) // an answer that is no list has no items
		for _, item := range items {
			keepFirst(s.listed, idIn(item), item)
		}
	}
	s.unindexed = nil
	id := path.Base(apiPath)
	for _, entity := range [][]byte{s.whole[id], s.whole[apiPath], s.listed[id]} {
		if entity != nil {
			return entity
		}
	}
	return nil
}

func keepFirst(entities map[string][]byte, key string, entity []byte) {
	if key != "" && entities[key] == nil {
		entities[key] = entity
	}
}

func idIn(entity []byte) string {
	var identified struct{ ID string }
	_ = json.Unmarshal(entity, &identified) // some answers have no id
	return identified.ID
}

// versionOf returns the precondition for an update: the version of what the page shows of its entity.
func (v *visit) versionOf(update route.Target) route.Version {
	entity := v.seen.at(update.Path)
	if entity == nil {
		// The page shows nothing of it, or it does not exist yet.
		var err error
		if entity, _, err = call[json.RawMessage](v, route.Target{Method: http.MethodGet, Path: update.Path}); err != nil {
			return nil
		}
	}
	return route.VersionOf(entity)
}
