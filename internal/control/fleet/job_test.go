package fleet

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/store/db"
)

func TestJobsGoToHostsThatTakeThemAndHaveTheLabels(t *testing.T) {
	hosts := []db.RunnerHost{
		{ID: "damaged", Description: `{`},
		{ID: "takes no jobs", Description: `{"labels": {"os": "linux"}}`},
		{ID: "linux", Description: `{"takesJobs": true, "labels": {"os": "linux"}}`},
		{ID: "unlabelled", Description: `{"takesJobs": true}`},
	}
	for _, c := range []struct {
		labels map[string]string
		want   []string
	}{
		{nil, []string{"linux", "unlabelled"}},
		{map[string]string{"os": "linux"}, []string{"linux"}},
		{map[string]string{"os": "darwin"}, nil},
	} {
		if got := TakingJobs(hosts, c.labels); !slices.Equal(got, c.want) {
			t.Errorf("with %v: got %q, want %q", c.labels, got, c.want)
		}
	}
}
