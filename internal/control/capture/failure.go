package capture

// Failure says why a response could not be saved. The values are part of the public API and must never change.
type Failure string

// The reasons for which a response is not saved.
const (
	TooLarge         Failure = "api_response_too_large"
	RunLimit         Failure = "api_response_capture_limit"
	CompanyLimit     Failure = "api_response_company_storage_limit"
	TransportFailure Failure = "api_transport_failure"
	StorageFailure   Failure = "api_response_storage_failure"
)

var hints = map[Failure]string{
	TooLarge: "The response is over BELAY_CAPTURE_RESPONSE_MAX_BYTES. Ask for less, with a filter or a lower limit.",
	RunLimit: "The response does not fit in what this run has left of BELAY_CAPTURE_RUN_MAX_BYTES. " +
		"Results of up to 24 KiB, and pages of existing assets, still work.",
	CompanyLimit: "The response does not fit in what the company has left of BELAY_CAPTURE_COMPANY_MAX_BYTES. " +
		"Ask for less, or delete captured assets that are no longer needed.",
	TransportFailure: "The response broke off, stalled or took too long. Read it again, or ask for less.",
	StorageFailure:   "The server could not store the response; its log has the cause. Read it again, or ask for less.",
}

func (f Failure) Error() string { return string(f) }

// Result returns the failure with its hint for the model.
func (f Failure) Result() Result { return Result{Failure: f, Hint: hints[f]} }
