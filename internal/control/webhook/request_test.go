package webhook

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAReceiverThatNeverAnswersIsGivenUpOn(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(silent.Close)
	if _, err := (request{url: silent.URL}).post(t.Context(), 20*time.Millisecond); err == nil || err.Error() != "no answer within 20ms" {
		t.Errorf("got %v", err)
	}
}
