package fault

import (
	"testing"
)

func TestEachCodeHasTheHTTPStatusThatTheManualGives(t *testing.T) {
	// The codes are spelled out because they are public: renaming one must fail here.
	for want, codes := range map[int][]Code{
		400: {"invalid", "usage"},
		401: {"unauthorized"},
		403: {
			"forbidden", "read_only_mode", "lifecycle_restricted", "credential_restricted", "admin_restricted",
			"protocol_operation", "replay_restricted", "self_delete", "binding_not_authorized", "tool_not_advertised",
			"tool_quarantined", "tool_denied", "approval_required", "approval_rejected",
		},
		404: {"not_found"},
		409: {"conflict", "call_id_reused"},
		413: {"too_large"},
		416: {"range_not_satisfiable"},
		424: {
			"credential_missing", "credential_rejected", "connector_installation_drift", "connector_runtime_error",
			"connection_unavailable", "connection_timeout", "connection_protocol_error",
		},
		429: {"limit_reached"},
		500: {"internal", "a_code_from_a_newer_version", ""},
		503: {"unavailable"},
	} {
		for _, code := range codes {
			if got := New(code, "failed").HTTPStatus(); got != want {
				t.Errorf("%q: status %d, want %d", code, got, want)
			}
		}
	}
}

func TestARefusedCallIsToldApartFromAFailedOperation(t *testing.T) {
	for want, codes := range map[bool][]Code{
		true: {
			BindingNotAuthorized, ReadOnlyMode, ToolNotAdvertised, CallIDReused, LimitReached,
			LifecycleRestricted, CredentialRestricted, AdminRestricted, ProtocolOperation, ReplayRestricted, SelfDelete,
		},
		false: {NotFound, Conflict, TooLarge, Unavailable, Internal, ConnectionTimeout},
	} {
		for _, code := range codes {
			if got := code.Refusal(); got != want {
				t.Errorf("%s: Refusal() = %t, want %t", code, got, want)
			}
		}
	}
}
