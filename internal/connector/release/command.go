package release

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/connector"
)

func checkCommands(commands []connector.Command) error {
	if len(commands) == 0 {
		return errors.New("cli needs commands, which are its tools")
	}
	seen := map[string]bool{}
	for _, command := range commands {
		if command.Name == "" || seen[command.Name] {
			return fmt.Errorf("each command needs a name of its own, and %q is not one", command.Name)
		}
		seen[command.Name] = true
		if err := checkCommand(command); err != nil {
			return fmt.Errorf("the command %q: %w", command.Name, err)
		}
	}
	return nil
}

func checkCommand(command connector.Command) error {
	if !slices.Contains([]string{connector.RiskRead, connector.RiskWrite, connector.RiskDestructive}, command.Risk) {
		return errors.New("risk must be read, write or destructive")
	}
	seen, hasStdin := map[string]bool{}, false
	for _, p := range command.Parameters {
		switch _, err := regexp.Compile(p.Pattern); {
		case p.Name == "" || seen[p.Name]:
			return fmt.Errorf("each parameter needs a name of its own, and %q is not one", p.Name)
		case !slices.Contains([]string{"string", "integer", "number", "boolean", "strings"}, p.Type):
			return fmt.Errorf("the type of %q must be string, integer, number, boolean or strings", p.Name)
		case err != nil:
			return fmt.Errorf("the pattern of %q: %w", p.Name, err)
		case p.Flag != "" && !strings.HasPrefix(p.Flag, "-"):
			return fmt.Errorf("the flag of %q must start with a hyphen", p.Name)
		case p.Stdin && (hasStdin || p.Flag != ""):
			return fmt.Errorf("%q cannot be stdin: only one parameter can, and it has no flag", p.Name)
		}
		seen[p.Name], hasStdin = true, hasStdin || p.Stdin
	}
	return nil
}
