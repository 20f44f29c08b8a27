package api

import (
	"context"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/route"
)

func TestAnOperationWithoutAFittingPolicyStopsTheStart(t *testing.T) {
	for name, policy := range map[string]control.Policy{"none": "", "unknown": "open", "read on a mutation": control.PolicyRead} {
		t.Run(name, func(t *testing.T) {
			a := New(Config{})
			defer func() {
				if got, want := recover(), "the operation POST /api/things has no policy that fits it"; got != want {
					t.Errorf("got the panic %v, want %q", got, want)
				}
			}()
			register(a, route.Operation{Method: "POST", Pattern: "/api/things"}, operation{policy: policy},
				func(context.Context, request, *struct{}) (*struct{}, error) { return nil, nil })
		})
	}
}

func TestAnOperationOfUnknownReachStopsTheStart(t *testing.T) {
	a := New(Config{})
	defer func() {
		const want = "the collection of GET /api/companies/{companyId}/things is in neither projectCollections nor sharedCollections"
		if got := recover(); got != want {
			t.Errorf("got the panic %v, want %q", got, want)
		}
	}()
	register(a, route.Operation{Method: "GET", Pattern: "/api/companies/{companyId}/things"}, operation{policy: control.PolicyRead},
		func(context.Context, request, *struct{}) (*struct{}, error) { return nil, nil })
}
