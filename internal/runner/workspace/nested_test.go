package workspace_test

import (
	"testing"

	"github.com/belay/belay/internal/wire"
)

func TestARepositoryInTheFormerPlaceOfAFileIsNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.doubt("rm a.txt; git init -q a.txt; touch a.txt/app new", wire.DeliveryPushed, "a.txt is a git repository of its own")
	f.wantFiles("belay/ACME-1", ".gitignore a.txt b.txt new")
}
