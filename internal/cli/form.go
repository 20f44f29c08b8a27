package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/jsonx"
	"github.com/belay/belay/internal/textfile"
)

// form maps a command's flags to the fields of a request. A field is set only if its flag was given.
type form struct {
	command *cobra.Command
	steps   []formStep
}

type formStep struct {
	flag  string
	apply func(context.Context, *session) error
}

// resolver turns a name into an id.
type resolver func(ctx context.Context, s *session, name string) (string, error)

func newForm(command *cobra.Command, flags func(*form)) *form {
	f := &form{command: command}
	flags(f)
	return f
}

// when registers apply to run if the flag was given. The flag must be declared already.
func (f *form) when(flag string, apply func(context.Context, *session) error) {
	f.steps = append(f.steps, formStep{flag, apply})
}

func optional[T any](f *form, to **T, flag string, value *T) {
	f.when(flag, func(context.Context, *session) error {
		*to = value
		return nil
	})
}

func (f *form) text(to **string, flag, usage string) {
	optional(f, to, flag, f.command.Flags().String(flag, "", usage))
}

// named is like form.text, for a field of a named string type. The server validates the value.
func named[T ~string](f *form, to **T, flag, usage string) {
	value := f.command.Flags().String(flag, "", usage)
	f.when(flag, func(context.Context, *session) error {
		*to = new(T(*value))
		return nil
	})
}

func (f *form) boolean(to **bool, flag, usage string) {
	optional(f, to, flag, f.command.Flags().Bool(flag, false, usage))
}

func (f *form) number(to **int, flag, usage string) {
	optional(f, to, flag, f.command.Flags().Int(flag, 0, usage))
}

// longText declares a text flag. If its value is "-", the text is read from stdin.
func (f *form) longText(to **string, flag, usage string) {
	value := f.command.Flags().String(flag, "", usage+"; - reads stdin")
	f.when(flag, func(context.Context, *session) error {
		text, err := textOrStdin(*value)
		*to = &text
		return err
	})
}

// clearable declares a flag whose empty value clears the field. With a resolver, the value is an entity's name and its id is sent.
func (f *form) clearable(to *jsonx.Clearable, flag, usage string, resolve resolver) {
	value := f.command.Flags().String(flag, "", usage)
	f.when(flag, func(ctx context.Context, s *session) (err error) {
		text := *value
		if text != "" && resolve != nil {
			text, err = resolve(ctx, s, text)
		}
		*to = jsonx.SetTo(text)
		return err
	})
}

func (f *form) fill(ctx context.Context, s *session) error {
	for _, step := range f.steps {
		if !f.command.Flags().Changed(step.flag) {
			continue
		}
		if err := step.apply(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// fillSome is like fill, but fails if no flag was given. Edit commands use it.
func (f *form) fillSome(ctx context.Context, s *session) error {
	for _, step := range f.steps {
		if f.command.Flags().Changed(step.flag) {
			return f.fill(ctx, s)
		}
	}
	return fault.New(fault.Usage, "say what to change with a flag; see `%s --help`", f.command.CommandPath())
}

// textOrStdin returns the argument itself, or the contents of stdin if the argument is "-".
func textOrStdin(argument string) (text string, err error) {
	name, data := "the text", []byte(argument)
	if argument == "-" {
		name = "stdin"
		if data, err = io.ReadAll(os.Stdin); err != nil {
			return "", err
		}
	}
	if text, err = textfile.Decode(name, data); err != nil {
		return "", fault.New(fault.Usage, "%w", err)
	}
	return text, nil
}
