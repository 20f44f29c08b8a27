package wire

// AgentEmail is the committer's address in every commit that an agent makes, or that Belay makes of its work.
const AgentEmail = "agent@belay.invalid"

// RunTrailer names the run that made a commit.
const RunTrailer = "Belay-Run"

// Trailers is the last paragraph of every commit of a run's work.
func Trailers(runID, contextDigest string) string {
	return RunTrailer + ": " + runID + "\nBelay-Context: " + contextDigest
}
