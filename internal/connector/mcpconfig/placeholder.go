package mcpconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/credential"
)

var (
	// bracketed matches <your-key>, and no shell redirection or mail address.
	bracketed = regexp.MustCompile(`<[^<>@=&;\s][^<>@=&;]*[^<>@=&;\s]>`)
	// wholePlaceholder matches a value that is a placeholder, or has one as a part of an address, a path or a header.
	wholePlaceholder = regexp.MustCompile(`(?i)(?:^|[/:=@]|^bearer |^basic )(` + bracketed.String() + `|your[-_.][\w-]+)(?:$|[/:@&.])`)
	// keyPlaceholder matches what stands for a key, and would be ordinary in other text.
	keyPlaceholder = regexp.MustCompile(`(?i)<[a-z][a-z _-]{2,}>|(\b|_)your[-_ ][\w-]+|\*{4,}|\.\.\.$|(\b|_)x{6,}\b|` +
		`^(change|replace)[-_]?me$|[-_](key|token|secret|password)[-_]here$`)
	// addressPlaceholder matches what no host or path holds.
	addressPlaceholder = regexp.MustCompile(`(?i)<[^<>]*>|\$?\{+[^{}]*\}+|\byour[-_][\w-]+`)
)

// Awaited is a header, a setting or a parameter of the URL whose value the entry does not give.
type Awaited struct {
	Name string
	// Why says what stands in the value's place.
	Why string
}

// unsetIn returns the first variable that text needs and that is not set, or "".
func (s Server) unsetIn(text string) string {
	if at := slices.IndexFunc(s.unset, func(name string) bool { return strings.Contains(text, "${"+name+"}") }); at >= 0 {
		return s.unset[at]
	}
	return ""
}

// requireSet fails if any of the texts needs a variable that is not set.
func (s Server) requireSet(texts ...string) error {
	if name := s.unsetIn(strings.Join(texts, " ")); name != "" {
		return fmt.Errorf("it uses ${%s}; set the variable %[1]s, and import again", name)
	}
	return nil
}

// withoutPlaceholders removes the parts of a command's word that only look like a shell's syntax.
func (s Server) withoutPlaceholders(word string) string {
	for _, name := range s.unset {
		word = strings.ReplaceAll(word, "${"+name+"}", "")
	}
	return bracketed.ReplaceAllString(word, "")
}

// whyMissing says why a value is not the real one yet, or returns "". It never quotes the value, a part of which may be real.
func (p *planner) whyMissing(name, value string) (why string) {
	isKey, part := credential.IsName(name) || credential.Is(name, value), ""
	if variable := p.server.unsetIn(value); variable != "" {
		why, part = "the variable "+variable+" is not set", "${"+variable+"}"
	} else if found := wholePlaceholder.FindStringSubmatch(value); found != nil && !exists(p.absolute(p.dir, value)) {
		why, part = "the file has a placeholder", found[1]
	} else if isKey && keyPlaceholder.MatchString(value) && !exists(p.absolute(p.dir, value)) {
		why = "the file has a placeholder"
	} else {
		return ""
	}
	if bare := strings.TrimPrefix(value, "Bearer "); bare != cmp.Or(part, bare) || strings.ContainsAny(bare, `"`) {
		why += "; give the whole value, not only that part"
	}
	return why
}

// await makes the connection wait for a value if the entry does not give it. label is the flag or the name that the value belongs to.
func (p *planner) await(name, label, value string) bool {
	why := p.whyMissing(label, value)
	if why == "" {
		return false
	}
	p.Awaited = append(p.Awaited, Awaited{name, why})
	if !credential.IsName(label) && !credential.IsName(value) && !credential.InText(value) {
		p.note("as a secret, %s is masked in results; if it is no key, give its value before you import", name)
	}
	return true
}

func holdsPlaceholder(what, placeholder string) error {
	return fmt.Errorf("its %s holds the placeholder %.60s; put the real text there, and import again", what, placeholder)
}
