package wire

// AgentEmail is the committer's address in every commit that an agent makes, or that Belay makes of its work.
const AgentEmail = "agent@belay.invalid"

// RunTrailer names the run that made a commit.
const RunTrailer = "Belay-Run"

// Trailers returns the git trailers that end the message of every commit made in a run.
func Trailers(runID, contextDigest string) string {
	return RunTrailer + ": " + runID + "\nBelay-Context: " + contextDigest
}
