package oauth

import "context"

// Offered reports whether a person can sign in to a resource with nothing set up: its metadata names an authorization server that
// registers clients by itself.
func Offered(ctx context.Context, resourceURL string) bool {
	resource, err := secureURL("the connection's URL", resourceURL)
	if err != nil {
		return false
	}
	found, err := findServer(ctx, resource, Client{})
	return err == nil && found.RegistrationEndpoint != ""
}
