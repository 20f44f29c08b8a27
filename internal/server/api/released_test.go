package api

import (
	"testing"

	"github.com/belay/belay/internal/testenv/released"
)

func TestTheReleasedOperationsAreKept(t *testing.T) {
	released.Keep(t, "testdata/openapi.json", New(Config{Version: "any"}).huma.OpenAPI(), released.OpenAPIBreaks)
}
