package cli

import (
	"context"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/route"
	"github.com/belay/belay/internal/stringx"
)

// printAnnotations prints the annotation threads of a document or a routine's description, with their comments. params are
// the path parameters that identify that text.
func (s *session) printAnnotations(ctx context.Context, routes route.Annotated, params ...string) error {
	threads, err := client.List(ctx, s.Client, routes.ListThreads.At(params...), client.All)
	for i := 0; i < len(threads) && err == nil; i++ {
		threads[i], err = client.Call(ctx, s.Client, routes.GetThread.At(append(params, threads[i].ID)...))
	}
	if err != nil {
		return err
	}
	if s.app.json {
		return s.app.out.json(threads)
	}
	names, err := s.actorNames(ctx)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, thread := range threads {
		about := []string{string(thread.Status), thread.AnchorState, stringx.Clip(thread.Selector.Quote.Exact, 40)}
		for _, comment := range thread.Comments {
			rows = append(rows, append(about, names.of(comment.AuthorAgentID, comment.AuthorUserID, "Belay"), comment.Body))
			about = make([]string, len(about))
		}
	}
	return printList(s.app, rows, "No annotations.", []string{"STATUS", "ANCHOR", "QUOTE", "AUTHOR", "COMMENT"}, func(row []string) []string {
		return row
	})
}
