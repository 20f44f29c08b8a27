package server_test

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testenv/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

type M = servertest.M

const unknownID = "00000000-0000-7000-8000-000000000000"

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %.2000q", phrase, text)
		}
	}
}

func wantAbsent(t *testing.T, where, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%s holds %q", where, phrase)
		}
	}
}
