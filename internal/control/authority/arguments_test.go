package authority

import (
	"context"
	"testing"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/wire"
)

// decoding is a tool that stops once it has its arguments.
func decoding[A any](then func(A) error) tool {
	return define(spec{name: "tool"}, func(_ context.Context, _ call, in A) (struct{}, error) { return struct{}{}, then(in) })
}

func accept[A any](A) error { return nil }

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{
		`{"operationId":"x","pathParams":{"id":"1"},"query":{"a":[1]},"body":{},"files":[{"path":"a"}],` +
			`"responseText":{"offsetBytes":1,"limitBytes":4}}`,
		`{"operationId":"x","body":"{}","files":[null],"responseText":{"offsetBytes":1e30}}`,
		`{"path":"a","title":"b"}`, `{"query":"q","limit":2.0}`, `"{}"`, `[]`, "",
	} {
		f.Add([]byte(seed))
	}
	op := Operation{Path: "/api/things/{id}", Upload: &Upload{}}
	tools := []tool{
		decoding(accept[deliverableArguments]), decoding(accept[searchArguments]), decoding(accept[finishArguments]),
		decoding(func(in callArguments) error {
			if w := in.ResponseText; w != nil && (w.OffsetBytes < 0 || w.OffsetBytes >= 1<<53 || w.Limit() < 4 || w.Limit() > 24<<10) ||
				len(in.Files) > 10 {
				return fault.New(fault.Internal, "arguments out of bounds were let through")
			}
			if _, err := fillPath(op, "company", in.PathParams); err != nil {
				return err
			}
			return checkFiles(op, in.Files)
		}),
	}
	f.Fuzz(func(t *testing.T, arguments []byte) {
		for _, each := range tools {
			c, err := new(Authority).newCall(control.Actor{}, wire.ToolCall{CallID: "one", Arguments: arguments})
			if err == nil {
				_, err = each.run(t.Context(), c)
			}
			if err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.TooLarge) {
				t.Fatal(err)
			}
		}
	})
}
