package teamfile

import (
	"flag"
	"log"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// The same cases on every run; -rapid.seed explores others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}
