package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/client"
	"github.com/belay/belay/internal/fault"
)

// noun gives the usual verbs to a kind of entity that has a company's list and /api/PLURAL/{id}.
type noun[T any] struct {
	singular, plural string
	// route and command are set where the list and the command are not named for the noun.
	route, command string
	// serverWide is true if the list belongs to no company.
	serverWide bool
	// names returns an entity's id, and then whatever else it may be called by. The last is the one shown.
	names  func(T) []string
	header []string
	row    func(T) []string
	// details are the pairs of a label and a value that show prints below the row's.
	details func(T) []string
	// related are more such pairs, which name other entities.
	related func(context.Context, *session, T) []string
}

func (n noun[T]) argument() string { return strings.ToUpper(n.singular) }

func (n noun[T]) path(item T) string { return client.Path("/api/"+n.plural+"/%s", n.names(item)[0]) }

func (n noun[T]) label(item T) string {
	names := n.names(item)
	return names[len(names)-1]
}

func (n noun[T]) listPath(ctx context.Context, s *session) (string, error) {
	if n.serverWide {
		return "/api/" + n.plural, nil
	}
	return s.inCompany(ctx, cmp.Or(n.route, "/"+n.plural))
}

func (n noun[T]) all(ctx context.Context, s *session) ([]T, error) {
	path, err := n.listPath(ctx, s)
	if err != nil {
		return nil, err
	}
	return client.List[T](ctx, s.Client, path, nil, client.All)
}

// find reads an entity whole, by its id or a name.
func (n noun[T]) find(ctx context.Context, s *session, name string) (item T, err error) {
	if uuid.Validate(name) == nil {
		return client.Get[T](ctx, s.Client, client.Path("/api/"+n.plural+"/%s", name))
	}
	items, err := n.all(ctx, s)
	if err != nil {
		return item, err
	}
	if item, err = pick(items, n.singular, name, n.names); fault.Is(err, fault.NotFound) {
		return item, fmt.Errorf("%w; see `belay %s list`", err, cmp.Or(n.command, n.singular))
	} else if err != nil {
		return item, err
	}
	return client.Get[T](ctx, s.Client, n.path(item))
}

// id is find for a flag that names an entity.
func (n noun[T]) id(ctx context.Context, s *session, name string) (string, error) {
	item, err := n.find(ctx, s, name)
	if err != nil {
		return "", err
	}
	return n.names(item)[0], nil
}

// nameOf is what to call the entity with this id, if there is one: its name, or failing that the id.
func (n noun[T]) nameOf(ctx context.Context, s *session, id *string) string {
	if id == nil {
		return ""
	}
	item, err := n.find(ctx, s, *id)
	if err != nil {
		return *id
	}
	return n.label(item)
}

func (n noun[T]) list(a *app) *cobra.Command {
	plural := strings.ReplaceAll(n.plural, "-", " ")
	return &cobra.Command{
		Use: "list", Short: "List " + plural, Args: noArgs,
		RunE: a.connected(func(ctx context.Context, s *session, _ []string) error {
			items, err := n.all(ctx, s)
			if err != nil {
				return err
			}
			return printList(a, items, fmt.Sprintf("No %s. See: belay %s --help", plural, cmp.Or(n.command, n.singular)), n.header, n.row)
		}),
	}
}

// on makes a verb whose one argument is an entity.
func (n noun[T]) on(a *app, verb, short string, do func(context.Context, *session, T) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " " + n.argument(), Short: short, Args: exactly(n.argument()),
		RunE: a.connected(func(ctx context.Context, s *session, args []string) error {
			item, err := n.find(ctx, s, args[0])
			if err != nil {
				return err
			}
			return do(ctx, s, item)
		}),
	}
}

func (n noun[T]) show(a *app) *cobra.Command {
	return n.on(a, "show", "Show one "+n.singular, func(ctx context.Context, s *session, item T) error {
		if a.json {
			return a.out.json(item)
		}
		var pairs []string
		for i, value := range n.row(item) {
			pairs = append(pairs, n.header[i][:1]+strings.ToLower(n.header[i][1:]), value)
		}
		if n.details != nil {
			pairs = append(pairs, n.details(item)...)
		}
		if n.related != nil {
			pairs = append(pairs, n.related(ctx, s, item)...)
		}
		a.out.fields(append(pairs, "Id", n.names(item)[0])...)
		return nil
	})
}

func (n noun[T]) rm(a *app) *cobra.Command {
	return n.on(a, "rm", "Delete one "+n.singular, func(ctx context.Context, s *session, item T) error {
		return n.send(ctx, s, "Deleted", http.MethodDelete, n.path(item), nil)
	})
}

// action is a verb that is posted to the entity's route of the same name.
func (n noun[T]) action(a *app, verb, done, short string) *cobra.Command {
	return n.on(a, verb, short, func(ctx context.Context, s *session, item T) error {
		return n.send(ctx, s, done, http.MethodPost, n.path(item)+"/"+verb, nil)
	})
}

// add makes the verb that posts draft, once name holds its argument and the flags have filled it.
func (n noun[T]) add(a *app, name *string, draft any, flags func(*form)) *cobra.Command {
	command := &cobra.Command{Use: "add NAME", Short: "Create one " + n.singular, Args: exactly("NAME")}
	f := newForm(command, flags)
	command.RunE = a.connected(func(ctx context.Context, s *session, args []string) error {
		*name = args[0]
		path, err := n.listPath(ctx, s)
		if err == nil {
			err = f.fill(ctx, s)
		}
		if err != nil {
			return err
		}
		return n.send(ctx, s, "Created", http.MethodPost, path, draft)
	})
	return command
}

// edit makes the verb that sends patch, once the flags have filled it.
func (n noun[T]) edit(a *app, patch any, flags func(*form)) *cobra.Command {
	var f *form
	command := n.on(a, "edit", "Change one "+n.singular, func(ctx context.Context, s *session, item T) error {
		if err := f.fillSome(ctx, s); err != nil {
			return err
		}
		return n.send(ctx, s, "Updated", http.MethodPatch, n.path(item), patch)
	})
	f = newForm(command, flags)
	return command
}

// send makes a change, and says that it is done.
func (n noun[T]) send(ctx context.Context, s *session, done, method, path string, body any) error {
	item, err := client.Send[T](ctx, s.Client, method, path, body)
	if err != nil {
		return err
	}
	return s.app.report(item, "%s the %s %s.", done, n.singular, n.label(item))
}

// report prints a result as JSON, or as one line.
func (a *app) report(result any, format string, args ...any) error {
	if a.json {
		return a.out.json(result)
	}
	a.out.line(format, args...)
	return nil
}
