package mask_test

import (
	"testing"

	"github.com/belay/belay/internal/mask"
)

func TestAMaskerLearnsNewSecretsAndForgetsNone(t *testing.T) {
	masker, current := mask.New("fixed-secret"), "first-token"
	masker.Follow(func() []string { return []string{current} })
	stream := masker.Stream()
	shown := string(stream.Next([]byte("first-token ")))
	current = "second-token"
	shown += string(stream.Next([]byte("second-")))
	shown += string(stream.Next([]byte("token")))
	shown += string(stream.Flush())
	if shown != "[masked] [masked]" {
		t.Errorf("the stream showed %q", shown)
	}
	current = "third-token"
	if got := masker.JSON([]byte(`["fixed-secret","first-token","third-token"]`)); string(got) != `["[masked]","[masked]","[masked]"]` {
		t.Errorf("JSON = %s", got)
	}
}
